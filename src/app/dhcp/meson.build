sources += files('dhcp.c', 'eve.c')
protocols += {'dhcp': ['dhcp']}

sources += files('mdns.c')
protocols += {'mdns': ['mdns']}

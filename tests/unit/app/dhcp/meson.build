unit_tests += {'dhcp': files('dhcp.c') + notation}

unit_tests += {'mdns': files('mdns.c') + dialogue}

unit_tests += {'rfb': files('rfb.c') + dialogue}

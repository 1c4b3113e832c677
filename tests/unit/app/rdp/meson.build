unit_tests += {'rdp': files('rdp.c') + notation}

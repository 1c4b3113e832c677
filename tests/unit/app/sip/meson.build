unit_tests += {'sip': files('sip.c') + dialogue}

unit_tests += {'ntp': files('ntp.c') + dialogue}

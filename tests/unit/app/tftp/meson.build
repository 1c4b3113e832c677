unit_tests += {'tftp': files('tftp.c') + notation}

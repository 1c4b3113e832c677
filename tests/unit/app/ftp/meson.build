unit_tests += {'ftp': files('ftp.c') + dialogue}

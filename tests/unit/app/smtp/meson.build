unit_tests += {'smtp': files('smtp.c') + dialogue}

unit_tests += {'enip': files('enip.c') + dialogue}

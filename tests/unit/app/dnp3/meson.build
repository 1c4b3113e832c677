unit_tests += {'dnp3': files('dnp3.c') + dialogue}

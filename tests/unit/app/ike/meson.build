unit_tests += {'ike': files('ike.c') + notation}

unit_tests += {'krb5': files('krb5.c') + notation}

unit_tests += {'ldap': files('ldap.c') + notation}

unit_tests += {'snmp': files('snmp.c') + notation}

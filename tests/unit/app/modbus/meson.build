unit_tests += {'modbus': files('modbus.c') + dialogue}

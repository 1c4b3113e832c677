sources += files('eve.c', 'modbus.c', 'pdu.c')
protocols += {'modbus': ['modbus']}

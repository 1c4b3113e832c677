sources += files('eve.c', 'snmp.c')
protocols += {'snmp': ['snmp']}

sources += files('eve.c', 'mqtt.c', 'packet.c')
protocols += {'mqtt': ['mqtt']}

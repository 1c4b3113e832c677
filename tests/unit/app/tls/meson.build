unit_tests += {'tls': files('tls.c', 'rig.c', 'wire.c')}

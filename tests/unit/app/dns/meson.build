unit_tests += {'dns': files('dns.c', '../tls/rig.c', '../tls/wire.c')}

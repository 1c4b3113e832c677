sources += files('codes.c', 'dns.c', 'eve.c', 'wire.c')
protocols += {'dns': ['dns']}

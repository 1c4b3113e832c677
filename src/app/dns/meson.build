sources += files('codes.c', 'config.c', 'dns.c', 'eve.c', 'inspect.c', 'wire.c')
protocols += {'dns': ['dns']}

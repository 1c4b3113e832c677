sources += files('codes.c', 'eve.c', 'ike.c', 'payloads.c', 'proposals.c')
protocols += {'ike': ['ike']}

sources += files('attempt.c', 'eve.c', 'initial.c', 'quic.c')
protocols += {'quic': ['quic', 'tls']}

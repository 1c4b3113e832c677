sources += files('attempt.c', 'eve.c', 'google.c', 'initial.c', 'quic.c')
protocols += {'quic': ['quic', 'tls']}

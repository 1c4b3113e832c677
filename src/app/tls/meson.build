sources += files('config.c', 'certificate.c', 'chain.c', 'date.c', 'digest.c', 'eve.c', 'fingerprint.c', 'handshake.c',
                 'hello.c', 'name.c', 'session.c', 'tls.c', 'upgrade.c')
libraries += dependency('libcrypto')
protocols += {'tls': ['tls']}

sources += files('certificate.c', 'date.c', 'digest.c', 'eve.c', 'fingerprint.c', 'handshake.c',
                 'hello.c', 'name.c', 'session.c', 'tls.c')
libraries += dependency('libcrypto')

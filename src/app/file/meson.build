sources += files('describe.c', 'digests.c', 'file.c')
libraries += dependency('libcrypto')

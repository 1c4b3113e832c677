sources += files('describe.c', 'digests.c', 'file.c', 'ordered.c')
libraries += dependency('libcrypto')

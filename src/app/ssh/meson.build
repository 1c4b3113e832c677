sources += files('ssh.c')

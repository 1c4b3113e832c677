sources += files('ssh.c')
protocols += {'ssh': ['ssh']}

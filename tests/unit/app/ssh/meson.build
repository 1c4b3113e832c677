unit_tests += {'ssh': files('ssh.c', '../tls/rig.c', '../tls/wire.c')}

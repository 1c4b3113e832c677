unit_tests += {'quic': files('quic.c', '../tls/rig.c', '../tls/wire.c')}

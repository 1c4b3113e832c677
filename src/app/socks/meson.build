sources += files('socks.c')

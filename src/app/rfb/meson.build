sources += files('rfb.c')
protocols += {'rfb': ['rfb']}

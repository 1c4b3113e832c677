sources += files('sip.c')

sources += files('pop3.c')

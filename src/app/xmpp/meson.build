sources += files('xmpp.c')

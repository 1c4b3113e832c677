sources += files('xmpp.c')
upgrades += 'xmpp'

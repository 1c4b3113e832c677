sources += files('imap.c')
protocols += {'imap': ['imap']}
upgrades += 'imap'

sources += files('imap.c')
upgrades += 'imap'

sources += files('imap.c')

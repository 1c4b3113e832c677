sources += files('pop3.c')
upgrades += 'pop3'

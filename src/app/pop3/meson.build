sources += files('pop3.c', 'upgrade.c')
protocols += {'pop3': ['pop3', 'email', 'file']}
upgrades += 'pop3'

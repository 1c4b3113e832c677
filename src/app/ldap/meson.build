sources += files('ldap.c')
upgrades += 'ldap'

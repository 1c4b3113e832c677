sources += files('ldap.c')

sources += files('codes.c', 'eve.c', 'filter.c', 'ldap.c', 'operation.c', 'transaction.c')
protocols += {'ldap': ['ldap']}

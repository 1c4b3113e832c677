sources += files('codes.c', 'eve.c', 'krb5.c')
protocols += {'krb5': ['krb5']}

sources += files('doh2.c')
protocols += {'doh2': ['doh2', 'http', 'file', 'dns']}

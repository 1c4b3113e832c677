sources += files('cip.c', 'enip.c', 'eve.c')
protocols += {'enip': ['enip']}

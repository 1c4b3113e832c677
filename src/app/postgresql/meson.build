sources += files('postgresql.c')

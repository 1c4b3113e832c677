sources += files('postgresql.c')
upgrades += 'postgresql'

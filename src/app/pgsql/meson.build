sources += files('eve.c', 'pgsql.c')
protocols += {'pgsql': ['pgsql']}
upgrades += 'pgsql'

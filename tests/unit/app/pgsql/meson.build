unit_tests += {'pgsql': files('pgsql.c') + dialogue}

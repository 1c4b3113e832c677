unit_tests += {'nfs': files('nfs.c') + dialogue}

unit_tests += {'smb': files('smb.c') + dialogue}

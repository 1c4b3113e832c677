sources += files('config.c', 'describe.c', 'smtp.c')
protocols += {'smtp': ['smtp', 'email', 'file']}

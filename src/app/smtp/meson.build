sources += files('config.c', 'decode.c', 'describe.c', 'mime.c', 'smtp.c')
protocols += {'smtp': ['smtp', 'email', 'file']}

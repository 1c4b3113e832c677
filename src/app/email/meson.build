sources += files('describe.c', 'mime.c')

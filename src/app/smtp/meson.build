sources += files('decode.c', 'describe.c', 'mime.c', 'smtp.c')

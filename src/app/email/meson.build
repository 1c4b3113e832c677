sources += files('describe.c', 'mime.c', 'options.c', 'urls.c')

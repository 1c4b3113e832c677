sources += files('parameter.c', 'transfer_encoding.c')

sources += files('codes.c', 'sized_stream.c', 'parameter.c', 'transfer_encoding.c')

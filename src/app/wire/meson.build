sources += files('codes.c', 'options.c', 'parameter.c', 'records.c')
sources += files('transfer_encoding.c', 'waiting.c')

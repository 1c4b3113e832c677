sources += files('codes.c', 'parameter.c', 'records.c', 'transfer_encoding.c', 'waiting.c')

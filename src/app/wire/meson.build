sources += files('codes.c', 'parameter.c', 'transfer_encoding.c')
sources += files('number_keyword.c', 'records.c', 'waiting.c')

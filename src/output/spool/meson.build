sources += files('record.c', 'spool.c', 'transport_spool.c')

sources += files('extract.c', 'search.c')

sources += files('parameter.c')

sources += files('proxy.c')

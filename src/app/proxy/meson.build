sources += files('proxy.c')
preambles += 'proxy'

sources += files('socks.c')
preambles += 'socks'

sources += files('telnet.c')
protocols += {'telnet': ['telnet']}

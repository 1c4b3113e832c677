sources += files('ntp.c')
protocols += {'ntp': ['ntp']}

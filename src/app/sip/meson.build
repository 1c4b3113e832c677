sources += files('sip.c')
protocols += {'sip': ['sip', 'sdp']}

sources += files('sdp.c')

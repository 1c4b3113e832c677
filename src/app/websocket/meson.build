sources += files('eve.c', 'websocket.c')
protocols += {'websocket': ['websocket']}

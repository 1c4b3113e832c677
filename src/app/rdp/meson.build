sources += files('client.c', 'eve.c', 'rdp.c')
protocols += {'rdp': ['rdp']}

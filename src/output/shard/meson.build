sources += files('arbiter.c', 'line.c', 'log.c', 'match.c', 'start.c')
libraries += dependency('jansson')

sources += files('budget.c', 'client.c', 'control.c', 'daemon.c', 'document.c', 'health.c',
                 'hints.c', 'listen.c', 'metrics.c', 'notify.c', 'process.c', 'reload.c',
                 'request.c', 'sandbox.c', 'sensor.c', 'server.c', 'status.c')
sources += files('memcaps.c')
sources += files('commands_captures.c', 'commands_rules.c', 'commands_sensor.c', 'commands_state.c',
                 'datasets.c', 'submissions.c')
libraries += dependency('libseccomp')
libraries += dependency('jansson')

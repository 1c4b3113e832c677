sources += files('alerts.c', 'compression.c', 'formats.c', 'history.c', 'names.c', 'recorder.c',
                 'settings.c', 'writer.c')
libraries += [dependency('liblz4'), dependency('libzstd')]

sources += files('log_file.c', 'reader.c')
libraries += dependency('zlib')

sources += files('common.c', 'defaults.c', 'tree.c', 'unsupported.c', 'values.c', 'yaml.c')
libraries += dependency('yaml-0.1')
sources += files('sets.c')

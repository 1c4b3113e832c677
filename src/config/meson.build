sources += files('common.c', 'defaults.c', 'keys.c', 'reference.c', 'review.c', 'secrets.c',
                 'sets.c', 'suricata.c', 'tree.c', 'values.c', 'yaml.c')
sources += files('shard.c')
libraries += dependency('yaml-0.1')

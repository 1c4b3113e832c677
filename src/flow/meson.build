sources += files('classify.c', 'eviction.c', 'expiry.c', 'key.c', 'lifetime.c', 'steer.c',
                 'table.c')

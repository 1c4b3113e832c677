sources += files('batch.c', 'classify.c', 'eviction.c', 'expiry.c', 'key.c', 'lifetime.c',
                 'sequence.c', 'steer.c', 'steering.c', 'table.c', 'visits.c')
sources += files('envelopes.c', 'homes.c')
sources += files('others.c')

sources += files('carry.c', 'chains.c', 'disk.c', 'eviction.c', 'flows.c', 'held.c', 'ranges.c',
                 'stores.c', 'writer.c')

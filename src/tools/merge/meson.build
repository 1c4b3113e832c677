sources += files('merge.c', 'roll.c', 'streams.c')

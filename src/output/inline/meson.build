sources += files('merge.c', 'passed.c', 'policies.c', 'verdicts.c')

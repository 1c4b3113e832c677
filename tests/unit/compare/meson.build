unit_tests += {'compare': files('compare.c'), 'compare_memory': files('memory.c')}

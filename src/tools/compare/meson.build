sources += files('advice.c', 'census.c', 'chart.c', 'controller.c', 'host_memory.c', 'json.c',
                 'machine.c', 'memory.c', 'model.c', 'page.c', 'predict.c', 'sentences.c',
                 'spread.c', 'study.c', 'sweep.c', 'tables.c', 'terminal.c', 'timing.c',
                 'traffic.c', 'trial.c')

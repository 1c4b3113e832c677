sources += files('advice.c', 'census.c', 'chart.c', 'json.c', 'machine.c', 'model.c', 'page.c',
                 'predict.c', 'sentences.c', 'spread.c', 'study.c', 'tables.c', 'terminal.c',
                 'timing.c', 'trial.c')

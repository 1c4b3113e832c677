sources += files('builder.c', 'classes.c', 'dialect.c', 'directions.c', 'directives.c', 'files.c', 'header.c',
                 'options.c', 'parse.c', 'ruleset.c', 'snort3.c', 'statements.c',
                 'value.c', 'variables.c', 'vocabulary.c')

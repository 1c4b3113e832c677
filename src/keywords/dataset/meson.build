sources += files('definition.c', 'edits.c', 'keywords.c', 'load.c', 'save.c', 'values.c')

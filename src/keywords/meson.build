sources += files('table.c')
foreach group : ['general', 'header', 'payload', 'state']
  subdir(group)
endforeach

foreach group : ['dataset', 'general', 'header', 'payload', 'state']
  subdir(group)
endforeach

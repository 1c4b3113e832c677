foreach group : ['general', 'header', 'payload', 'state']
  subdir(group)
endforeach

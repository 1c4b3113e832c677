dialogue = files('dialogue.c')
notation = files('notation.c') + dialogue
foreach folder : app_folders
  if fs.is_dir(folder)
    subdir(folder)
  endif
endforeach

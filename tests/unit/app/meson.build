dialogue = files('dialogue.c')
foreach folder : app_folders
  if fs.is_dir(folder)
    subdir(folder)
  endif
endforeach

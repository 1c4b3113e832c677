sources += files(
  'describe.c',
  'files.c',
  'handles.c',
  'login.c',
  'names.c',
  'requests.c',
  'settings.c',
  'smb.c',
  'smb1.c',
  'smb2.c',
  'words.c',
)
protocols += {'smb': ['smb', 'dcerpc', 'file']}

sources += files('files.c', 'handles.c', 'names.c', 'smb.c', 'smb1.c', 'smb2.c')
protocols += {'smb': ['smb', 'dcerpc', 'file']}

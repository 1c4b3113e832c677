sources += files('calls.c', 'describe.c', 'files.c', 'nfs.c', 'nfs3.c', 'nfs4.c')
protocols += {'nfs': ['nfs', 'file']}

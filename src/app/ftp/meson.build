sources += files('announcer.c', 'commands.c', 'ftp.c', 'ftp_data.c')
protocols += {'ftp': ['ftp'], 'ftp_data': ['ftp', 'file']}
announcers += 'ftp'

sources += files('tftp.c', 'transfer.c')
protocols += {'tftp': ['tftp', 'file'], 'tftp_data': ['tftp', 'file']}
announcers += 'tftp'

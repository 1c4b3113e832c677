sources += files('ftp.c')
sources += files('ftp_data.c')

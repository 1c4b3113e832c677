sources += files('config.c', 'message.c', 'parameter.c', 'table.c')
foreach protocol : ['file', 'http', 'tls', 'quic', 'dns', 'ssh', 'smtp', 'ftp', 'smb', 'dcerpc', 'sip',
                    'proxy', 'socks', 'imap', 'pop3', 'ldap', 'xmpp', 'postgresql']
  subdir(protocol)
endforeach

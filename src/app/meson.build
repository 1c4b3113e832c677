# The folders of src/app, one a line. Protocols are probed in this order.
app_folders = [
  'http',
  'file',
  'tls',
  'quic',
  'dns',
  'mdns',
  'doh2',
  'websocket',
  'ssh',
  'smtp',
  'email',
  'ftp',
  'smb',
  'dcerpc',
  'nfs',
  'sip',
  'sdp',
  'proxy',
  'socks',
  'imap',
  'pop3',
  'telnet',
  'ldap',
  'xmpp',
  'pgsql',
  'mqtt',
  'dnp3',
  'enip',
  'modbus',
  'rfb',
  'bittorrent_dht',
  'ntp',
  'krb5',
  'snmp',
  'dhcp',
  'tftp',
  'rdp',
  'ike',
]

# A folder adds its sources, and the records that it defines:
#   protocols += {'NAME': [FOLDER, ...]}  protocol_NAME, and the folders whose buffers it delivers
#   preambles += 'NAME'                   preamble_NAME
#   upgrades += 'NAME'                    upgrade_NAME
#   announcers += 'NAME'                  announcer_NAME
# Its buffers.def, counters.def and keywords.c (with keywords_FOLDER) are found by their names.
fs = import('fs')
protocols = {}
preambles = []
upgrades = []
announcers = []
keyword_folders = []
foreach folder : app_folders
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
  if fs.exists(folder / 'keywords.c')
    sources += files(folder / 'keywords.c')
    keyword_folders += folder
  endif
endforeach

sources += files('config.c', 'known.c', 'language.c', 'listed_ports.c', 'message.c', 'names.c',
                 'table.c')
subdir('wire')
subdir('numbers')

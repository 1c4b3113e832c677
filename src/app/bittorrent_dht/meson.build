sources += files('bittorrent_dht.c')
protocols += {'bittorrent_dht': ['bittorrent_dht']}

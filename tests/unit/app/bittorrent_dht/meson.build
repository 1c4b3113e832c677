unit_tests += {'bittorrent_dht': files('bittorrent_dht.c') + dialogue}

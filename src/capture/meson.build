sources += files('afpacket.c', 'assembler.c', 'buffer.c', 'chunks.c', 'decompress.c', 'fanout.c',
                 'files.c', 'filter.c', 'format.c', 'input.c', 'libpcap.c', 'link.c', 'live.c',
                 'offloads.c', 'pcapng.c', 'playlist.c', 'port.c', 'reader.c', 'rings.c', 'segments.c',
                 'sources.c', 'tags.c', 'trace.c')
sources += files('outbox.c', 'packet_socket.c', 'pairs.c', 'slots.c', 'transit.c')
# The rows of XDP's settings are in every build, so that every build reads the same files.
sources += files('port_settings.c', 'xdp/settings.c')
sources += files('shard_filter.c')
libraries += [dependency('libpcap'), dependency('zlib'), dependency('liblzma'),
              dependency('libzstd')]
subdir('nfq')
subdir('xdp')
sources += files('mapping.c', 'nothing.c')

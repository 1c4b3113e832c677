sources += files('afpacket.c', 'assembler.c', 'buffer.c', 'decompress.c', 'fanout.c',
                 'files.c', 'filter.c', 'format.c', 'input.c', 'libpcap.c', 'link.c', 'live.c',
                 'offloads.c', 'pcapng.c', 'playlist.c', 'port.c', 'reader.c', 'segments.c',
                 'sources.c', 'tags.c', 'trace.c')
libraries += [dependency('libpcap'), dependency('zlib'), dependency('liblzma'),
              dependency('libzstd')]
subdir('xdp')

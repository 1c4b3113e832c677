sources += files('checksum.c', 'datagram.c', 'decode.c', 'defrag.c', 'host_policy.c', 'icmp.c',
                 'ipv4.c', 'ipv6.c', 'link.c', 'options.c', 'transport.c', 'tunnel.c',
                 'tunnel_ports.c')

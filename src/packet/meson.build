sources += files('checksum.c', 'datagram.c', 'decode.c', 'defrag.c', 'host_policy.c', 'icmp.c',
                 'ipv4.c', 'ipv6.c', 'l2tp.c', 'link.c', 'options.c', 'preamble.c', 'reject.c',
                 'transport.c', 'tunnel.c', 'tunnel_gre.c', 'tunnel_ports.c', 'tunnel_udp.c',
                 'wifi.c')

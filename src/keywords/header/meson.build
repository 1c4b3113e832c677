sources += files('buffer.c', 'event.c', 'header.c', 'ip.c', 'number.c', 'totals.c', 'transport.c',
                 'vlan.c')

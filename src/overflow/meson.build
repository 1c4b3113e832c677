sources += files('arrivals.c', 'config.c', 'courier.c', 'envelope.c', 'overflow.c', 'peer.c',
                 'probe.c', 'sockets.c', 'standing.c', 'train.c')

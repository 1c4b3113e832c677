sources += files('log_line.c', 'logging.c')
sources += files('eve.c', 'eve_alert.c', 'eve_config.c', 'eve_drop.c', 'eve_flow.c', 'eve_link.c',
                 'stats.c', 'eve_traffic.c', 'events.c',
                 'format.c', 'lines.c', 'merge.c', 'order.c', 'outputs.c', 'shared_state.c',
                 'sink.c', 'state_table.c', 'transport.c', 'transport_drive.c',
                 'transport_file.c', 'transport_redis.c', 'transport_socket.c')
subdir('files')
sources += files('host_bits.c', 'shared_sets.c')
libraries += [dependency('libcrypto'), dependency('hiredis')]
subdir('packets')
subdir('inline')
subdir('shard')
subdir('spool')
subdir('kafka')

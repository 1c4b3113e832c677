sources += files('base64.c', 'json_payload.c', 'address.c', 'arena.c', 'capabilities.c', 'check.c', 'counters.c', 'error.c', 'figure.c', 'hash.c', 'json.c',
                 'folder.c', 'number_map.c', 'pool.c', 'simd.c', 'slice.c', 'text.c')
libraries += dependency('libxxhash')

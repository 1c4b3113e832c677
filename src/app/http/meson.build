sources += files('arguments.c', 'config.c', 'best_fit.c', 'body.c', 'codec.c', 'describe.c', 'first_line.c', 'head.c',
                 'header_list.c', 'headers.c', 'hpack.c', 'http1.c', 'http1_body.c', 'http1_head.c', 'http2.c', 'http2_search.c',
                 'http2_describe.c', 'http2_stream.c', 'library_memory.c', 'multipart.c', 'pipeline.c', 'transaction.c', 'uri.c',
                 'zstd_frame.c')
libraries += [dependency('libisal'), dependency('libbrotlidec'), dependency('libnghttp2'),
              dependency('libzstd')]
protocols += {'http1': ['http', 'file'], 'http2': ['http', 'file']}

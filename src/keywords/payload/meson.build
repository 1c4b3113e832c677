sources += files('description.c')
sources += files('absent.c', 'analysis.c', 'ber.c', 'byte_number.c', 'bytes.c', 'captures.c', 'check.c',
                 'content.c', 'content_options.c', 'decoding.c', 'expression.c', 'measure.c',
                 'needle.c', 'operand.c', 'outline.c', 'pcre.c', 'step.c', 'transform.c', 'verifier.c')
libraries += [dependency('libpcre2-8'), dependency('libcrypto'), dependency('libpsl'),
              dependency('zlib')]

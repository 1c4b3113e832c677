sources += files('absence.c', 'address_index.c', 'anchors.c', 'bare_packets.c', 'buffer_groups.c', 'commit.c', 'file_watch.c', 'long_matches.c', 'stream_watch.c',
                 'fast_pattern.c', 'describe.c', 'detector.c', 'digested.c', 'findings.c', 'header_rules.c',
                 'inspect.c', 'keyed_rules.c', 'measure.c', 'early_watch.c', 'plan.c', 'progress.c', 'prefilter.c',
                 'raw_groups.c', 'screen.c', 'search.c', 'services.c', 'suffixes.c')

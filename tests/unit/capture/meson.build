unit_tests += {
  'capture_files': files('files.c', 'maker.c'),
  'capture_live': files('live.c'),
  'capture_shard_filter': files('shard_filter.c'),
}

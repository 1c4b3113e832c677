unit_tests += {
  'decode': files('test_decode.c', 'frames.c'),
  'checksum': files('test_checksum.c', 'frames.c'),
  'defrag': files('test_defrag.c', 'frames.c'),
  'reject': files('test_reject.c', 'frames.c'),
}

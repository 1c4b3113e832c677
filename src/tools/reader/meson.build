sources += files('log_file.c', 'reader.c', 'shelf.c')
libraries += dependency('zlib')
if rdkafka.found()
  sources += files('log_topic.c', 'topic.c', 'topic_address.c')
endif

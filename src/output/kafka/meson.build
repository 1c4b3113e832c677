# Only the header is needed here: the library is loaded when a topic is written or read.
rdkafka = dependency('rdkafka', version: '>=1.4', required: get_option('kafka'))
sources += files('rows.c')
if rdkafka.found()
  sources += files('client.c', 'producer.c', 'properties.c')
  libraries += [rdkafka.partial_dependency(compile_args: true, includes: true), dependency('dl')]
endif
configure_file(output: 'built_with.h', configuration: {'HAVE_KAFKA': rdkafka.found().to_int()})

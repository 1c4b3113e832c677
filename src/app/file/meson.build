sources += files('describe.c', 'digests.c', 'file.c', 'ordered.c', 'pieces.c', 'types.c')
libraries += dependency('libcrypto')
libmagic = dependency('libmagic', required: get_option('magic'))
if libmagic.found()
  libraries += libmagic
endif
magic_config = configuration_data()
magic_config.set('HAVE_LIBMAGIC', libmagic.found())
configure_file(output: 'optional.h', configuration: magic_config)

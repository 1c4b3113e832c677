wanted = get_option('nfqueue')
libnetfilter_queue = dependency('libnetfilter_queue', version: '>=1.0.5', required: wanted)
libmnl = dependency('libmnl', required: wanted)

# The rows of the settings are in every build, so that every build reads the same files.
sources += files('settings.c')
if libnetfilter_queue.found() and libmnl.found()
  sources += files('injector.c', 'source.c', 'verdicts.c')
  libraries += [libnetfilter_queue, libmnl]
  # This gives the linter its flags.
  static_library('absent', 'absent.c', include_directories: '../../../include',
                 build_by_default: false)
else
  sources += files('absent.c')
endif

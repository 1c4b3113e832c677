sources += files('aho_corasick.c', 'automaton.c', 'cache.c', 'compile.c', 'table.c')
sources += files('rarity.c', 'rarity_grams.c')
subdir('sieve')
sources += files('devices.c', 'dfa.c', 'device_queue.c', 'pattern.c')
built_with = configuration_data()

hyperscan = dependency('libhs', required: get_option('hyperscan'))
built_with.set10('HAVE_HYPERSCAN', hyperscan.found())
if hyperscan.found()
  sources += files('hyperscan.c')
  libraries += hyperscan
endif

# Only the headers are needed here: the library is loaded when --matcher opencl asks for it.
opencl = dependency('OpenCL', required: get_option('opencl'))
built_with.set10('HAVE_OPENCL', opencl.found())
if opencl.found()
  sources += files('lane.c', 'opencl.c', 'shipment.c')
  libraries += [opencl.partial_dependency(compile_args: true, includes: true), dependency('dl')]
  kernel = import('fs').read('walk.h') + import('fs').read('scan.cl')
  kernel = kernel.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  configure_file(output: 'kernel_source.h', configuration: {'KERNEL_SOURCE': '"' + kernel + '"'})
endif

configure_file(output: 'built_with.h', configuration: built_with)

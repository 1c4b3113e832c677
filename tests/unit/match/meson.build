unit_tests += {
  'matchers': files('matchers.c'),
  'expression_filters': files('filters.c', '../rules/loading.c'),
}
unit_tests += {'rarity': files('rarity.c'), 'sieve': files('sieve.c')}

# These kernels take the place of the library's.
if host_machine.cpu_family() == 'x86_64' and cc.has_header('simde/x86/avx512.h')
  kernels = '../../../src/match/sieve'
  emulated = static_library('emulated_kernels', kernels / 'avx512.c', kernels / 'vbmi_scan.c',
                            c_args: ['-Wno-psabi', '-fwrapv',
                                     '-include', meson.current_source_dir() / 'emulation.h'],
                            include_directories: headers, build_by_default: false)
  test('emulated_sieve', executable('test_emulated_sieve', 'sieve.c', c_args: '-DEMULATED',
                                    link_whole: emulated, dependencies: [core, cmocka],
                                    build_by_default: false), timeout: 300)
endif

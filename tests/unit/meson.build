cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each folder adds its programs, as a name and the files: unit_tests += {'name': files(...)}
unit_tests = {}
foreach area : ['config', 'capture', 'packet', 'rules', 'payload', 'output', 'app',
                'engine', 'daemon', 'compare', 'match', 'overflow']
  subdir(area)
endforeach

foreach name, test_files : unit_tests
  test(name, executable('test_' + name, test_files, dependencies: [core, cmocka],
                        build_by_default: false), timeout: 120)
endforeach

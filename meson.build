project('sounder', 'c', version: '0.1.0', meson_version: '>=1.0',
        default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release', 'debug=true',
                          'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wconversion', '-Wshadow', '-Wstrict-prototypes',
                      '-Wmissing-prototypes', '-Wvla', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Jansson has a json_string and a json_real too, and must not be handed ours.
add_project_arguments('-fvisibility=hidden', language: 'c')

# A prefetch for writing takes a line from another core in one step. Old processors ignore it.
add_project_arguments(cc.get_supported_arguments('-mprfchw'), language: 'c')

# Hardening. Each processor has only one of the two kinds of branch protection.
add_project_arguments(cc.get_supported_arguments(
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection=full',
  '-mbranch-protection=standard'), language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

# Each module adds its files and the libraries that it uses.
sources = []
libraries = [dependency('threads'), cc.find_library('m')]
foreach module : ['base', 'config', 'capture', 'packet', 'flow', 'sched', 'stream', 'app', 'track',
                  'rules', 'match', 'keywords', 'detect', 'output', 'overflow', 'offload',
                  'engine', 'daemon',
                  'tools/compare', 'tools/explain', 'tools/extract', 'tools/reader',
                  'tools/merge', 'tools/report']
  subdir('src' / module)
endforeach

headers = include_directories('include', 'src/app')
core = declare_dependency(
  link_with: static_library('sounder', sources, include_directories: headers,
                            dependencies: libraries),
  include_directories: headers, dependencies: libraries)

prefix = get_option('prefix')
data_folder = prefix / get_option('datadir') / 'sounder'
starter_rules = data_folder / 'rules'
install_subdir('rules', install_dir: starter_rules, strip_directory: true)

# Rewritten only when it changes, and included only by src/cli.
version_header = vcs_tag(command: [files('packaging/version'), meson.project_version()],
                         input: 'packaging/version.h.in', output: 'version.h')

subdir('src/cli')
program = executable('sounder', program_sources, version_header, dependencies: core, install: true,
                     c_args: ['-DPREFIX="@0@"'.format(prefix),
                              '-DDATA_FOLDER="@0@"'.format(data_folder),
                              '-DSTARTER_RULES="@0@"'.format(starter_rules)])

subdir('packaging')
subdir('tests/unit')
subdir('tests/fuzz')

# The system tests compile it themselves. This gives the linter its flags.
shared_module('failing', 'tests/system/failing.c', build_by_default: false)

wanted = get_option('xdp')
libxdp = dependency('libxdp', required: wanted)
libbpf = dependency('libbpf', version: '>=1.0', required: wanted)
clang = find_program('clang', required: wanted)

if libxdp.found() and libbpf.found() and clang.found()
  # Debian keeps <asm/types.h> in a folder that clang does not search for this target.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  public = meson.project_source_root() / 'include'
  bpf_object = custom_target(
    input: 'driver.bpf.c', output: 'driver.bpf',
    depend_files: ['shared.h', public / 'sounder/shard_glance.h', public / 'sounder/shard_hash.h'],
    command: [clang, '-target', host_machine.endian() == 'big' ? 'bpfeb' : 'bpfel', '-O2', '-g',
              '-Wall', '-Wextra', '-I', public, '-idirafter', '/usr/include' / multiarch,
              '-idirafter', libbpf.get_variable('includedir'), '-c', '@INPUT@', '-o', '@OUTPUT@'])
  sources += custom_target(input: bpf_object, output: 'object.c', capture: true,
                           command: [find_program('embed.sh'), '@INPUT@'])
  sources += files('interface.c', 'leases.c', 'program.c', 'queue.c', 'screen.c', 'source.c')
  libraries += [libxdp, libbpf, declare_dependency(compile_args: '-DHAVE_XDP')]
endif

sources += files('matcher.c', 'nibbles.c', 'portable.c', 'sieve.c', 'split_build.c')
if host_machine.cpu_family() == 'x86_64'
  sources += files('avx2.c', 'avx512.c', 'sse4.c', 'vbmi_build.c', 'vbmi_scan.c')
elif host_machine.cpu_family() == 'aarch64' and host_machine.endian() == 'little'
  sources += files('neon.c')
endif

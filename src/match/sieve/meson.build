sources += files('matcher.c', 'nibbles.c', 'sieve.c', 'split_build.c', 'vbmi_build.c')
# The kernels. Those for another architecture compile to nothing.
sources += files('avx2.c', 'avx512.c', 'neon.c', 'portable.c', 'sse4.c', 'vbmi_scan.c')

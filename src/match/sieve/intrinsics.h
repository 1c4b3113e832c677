/* A test defines these macros itself, to run the AVX-512 kernels on any processor. */
#pragma once

#ifndef TARGET
#include <immintrin.h>

#define TARGET(features) __attribute__((target(features)))
/* Keeps two vectors in registers. */
#define PIN_VECTORS(a, b) __asm__("" : "+v"(a), "+v"(b))
#endif

/*
 * Which vector instructions Sounder's own code uses. The level belongs to the process, as the
 * processor does. Tables and needles keep the one that they were built under.
 */
#pragma once

#include <stdbool.h>

/* Of the levels that a processor has, a later one is better. */
enum simd_level {
    SIMD_PORTABLE, /* what every processor of the architecture has */
    SIMD_NEON,
    SIMD_SSE4, /* 4.1 */
    SIMD_AVX2,
    SIMD_AVX512,      /* with BW */
    SIMD_AVX512_VBMI, /* with VBMI2 and GFNI too */
    SIMD_LEVELS
};

/* By level, and then "auto" and NULL. */
extern const char *const simd_level_names[SIMD_LEVELS + 2];

bool simd_is_supported(enum simd_level level);
/* The best that the processor has, unless it is held to another. */
enum simd_level simd_level(void);
/* Call it before any thread starts. False if the processor lacks the level. */
bool simd_hold_to(enum simd_level level);

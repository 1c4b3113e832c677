#include "sounder/simd.h"

#include <stddef.h>

const char *const simd_level_names[SIMD_LEVELS + 2] = {
    "portable", "neon", "sse4", "avx2", "avx512", "avx512-vbmi", "auto", NULL,
};

static enum simd_level highest_allowed = SIMD_LEVELS - 1;

bool simd_is_supported(enum simd_level level)
{
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    bool vbmi = avx512 && __builtin_cpu_supports("avx512vbmi") &&
                __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("gfni");
    const bool has[SIMD_LEVELS] = {[SIMD_PORTABLE] = true,
                                   [SIMD_SSE4] = __builtin_cpu_supports("sse4.1"),
                                   [SIMD_AVX2] = avx2,
                                   [SIMD_AVX512] = avx512,
                                   [SIMD_AVX512_VBMI] = vbmi};
#elif defined(__AARCH64EL__)
    const bool has[SIMD_LEVELS] = {[SIMD_PORTABLE] = true, [SIMD_NEON] = true};
#else
    const bool has[SIMD_LEVELS] = {[SIMD_PORTABLE] = true};
#endif
    return has[level];
}

enum simd_level simd_level(void)
{
    enum simd_level level = highest_allowed;
    while (!simd_is_supported(level))
        level--;
    return level;
}

bool simd_hold_to(enum simd_level level)
{
    if (!simd_is_supported(level))
        return false;
    highest_allowed = level;
    return true;
}

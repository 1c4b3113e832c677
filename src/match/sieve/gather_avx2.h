#pragma once

/* The gather instruction is slower than this on AMD, and on Intel with the Downfall microcode. */
KERNEL static inline __m256i gather_eight(const uint32_t *words, const uint32_t numbers[8])
{
    __m256i each[8];
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; i++)
        each[i] = _mm256_set1_epi32((int)words[numbers[i]]);
    __m256i low = _mm256_blend_epi32(_mm256_blend_epi32(each[0], each[1], 0x02),
                                     _mm256_blend_epi32(each[2], each[3], 0x08), 0x0c);
    __m256i high = _mm256_blend_epi32(_mm256_blend_epi32(each[4], each[5], 0x20),
                                      _mm256_blend_epi32(each[6], each[7], 0x80), 0xc0);
    return _mm256_blend_epi32(low, high, 0xf0);
}

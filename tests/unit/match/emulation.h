/*
 * Included before the AVX-512 kernels, it makes them run on any x86-64 processor: SIMDe has most
 * of their instructions, and the rest are here, as Intel's manual describes them.
 */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>

#define TARGET(features)
#define PIN_VECTORS(a, b)

/* Bytes outside the mask are not read. */
static inline __m512i load_masked(uint64_t mask, const uint8_t *from)
{
    uint8_t bytes[64];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = mask >> i & 1 ? from[i] : 0;
    return _mm512_loadu_si512(bytes);
}

static inline __m512i compress(uint64_t mask, __m512i vector)
{
    uint8_t bytes[64], kept[64] = {0};
    _mm512_storeu_si512(bytes, vector);
    for (size_t i = 0, count = 0; i < sizeof bytes; i++)
        if (mask >> i & 1)
            kept[count++] = bytes[i];
    return _mm512_loadu_si512(kept);
}

static inline __m512i widen(__m128i vector)
{
    uint8_t bytes[16];
    uint32_t words[16];
    _mm_storeu_si128((__m128i *)bytes, vector);
    for (size_t i = 0; i < sizeof bytes; i++)
        words[i] = bytes[i];
    return _mm512_loadu_si512(words);
}

static inline __m512i align_right(__m512i high, __m512i low, unsigned count)
{
    uint32_t words[32];
    _mm512_storeu_si512(words, low);
    _mm512_storeu_si512(words + 16, high);
    return _mm512_loadu_si512(words + count);
}

#define _bzhi_u64(bits, count) ((count) < 64 ? (bits) & ((1ULL << (count)) - 1) : (bits))
#define _mm512_maskz_loadu_epi8(mask, from) load_masked(mask, from)
#define _mm256_maskz_loadu_epi8(mask, from) _mm512_castsi512_si256(load_masked(mask, from))
#define _mm_maskz_loadu_epi8(mask, from) _mm512_castsi512_si128(load_masked(mask, from))
#define _mm256_maskz_set1_epi8(mask, byte)                                                         \
    _mm512_castsi512_si256(_mm512_maskz_set1_epi8(mask, byte))
#define _mm512_cmpneq_epi8_mask(a, b) (~_mm512_cmpeq_epi8_mask(a, b))
#define _mm512_maskz_compress_epi8(mask, vector) compress(mask, vector)
#define _mm512_cvtepu8_epi32(vector) widen(vector)
#define _mm512_alignr_epi32(high, low, count) align_right(high, low, count)

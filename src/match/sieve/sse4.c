#if defined(__x86_64__)
#include <immintrin.h>

#include "split.h"

#define KERNEL __attribute__((target("sse4.1")))

typedef uint8_t lanes __attribute__((vector_size(16)));
typedef uint16_t half_lanes __attribute__((vector_size(16)));
typedef uint32_t word_lanes __attribute__((vector_size(16)));

KERNEL static inline lanes load_table(const uint8_t bytes[16])
{
    return (lanes)_mm_loadu_si128((const __m128i *)bytes);
}

KERNEL static inline lanes shuffle(lanes table, lanes indexes)
{
    return (lanes)_mm_shuffle_epi8((__m128i)table, (__m128i)indexes);
}

KERNEL static inline lanes average(lanes a, lanes b)
{
    return (lanes)_mm_avg_epu8((__m128i)a, (__m128i)b);
}

KERNEL static inline word_lanes gather(const uint32_t *words, const uint32_t *numbers)
{
    return (word_lanes){words[numbers[0]], words[numbers[1]], words[numbers[2]], words[numbers[3]]};
}

/* There is no such shift, so it multiplies by a power of two that it makes as a float. That is
 * negative, since 2^31 would not convert. */
KERNEL static inline word_lanes shift_left(word_lanes words, word_lanes counts)
{
    const uint32_t minus_one = 0xbf800000;
    return -words * (word_lanes)_mm_cvttps_epi32((__m128)((counts << 23) + minus_one));
}

KERNEL static inline uint64_t nonzero_bits(lanes bytes)
{
    return (uint32_t)_mm_movemask_epi8(_mm_adds_epu8((__m128i)bytes, _mm_set1_epi8(127)));
}

KERNEL static inline uint64_t top_bits(word_lanes words)
{
    return (uint32_t)_mm_movemask_ps((__m128)words);
}

#include "split_vectors.h"

#include "split_scan.h"

const struct sieve_kernel sieve_sse4 = {SIMD_SSE4, split_build, split_free, split_scan};
#endif

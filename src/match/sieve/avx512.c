#if defined(__x86_64__)
#include "intrinsics.h"
#include "split.h"

#define KERNEL TARGET("avx512f,avx512bw,avx512vl,bmi,bmi2")

#include "gather_avx2.h"

typedef uint8_t lanes __attribute__((vector_size(64)));
typedef uint16_t half_lanes __attribute__((vector_size(64)));
typedef uint32_t word_lanes __attribute__((vector_size(64)));

KERNEL static inline lanes load_table(const uint8_t bytes[16])
{
    return (lanes)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)bytes));
}

KERNEL static inline lanes shuffle(lanes table, lanes indexes)
{
    return (lanes)_mm512_shuffle_epi8((__m512i)table, (__m512i)indexes);
}

KERNEL static inline lanes average(lanes a, lanes b)
{
    return (lanes)_mm512_avg_epu8((__m512i)a, (__m512i)b);
}

KERNEL static inline word_lanes gather(const uint32_t *words, const uint32_t *numbers)
{
    return (word_lanes)_mm512_inserti64x4(_mm512_castsi256_si512(gather_eight(words, numbers)),
                                          gather_eight(words, numbers + 8), 1);
}

KERNEL static inline word_lanes shift_left(word_lanes words, word_lanes counts)
{
    return words << counts;
}

KERNEL static inline uint64_t nonzero_bits(lanes bytes)
{
    return _mm512_test_epi8_mask((__m512i)bytes, (__m512i)bytes);
}

KERNEL static inline uint64_t top_bits(word_lanes words)
{
    return _mm512_test_epi32_mask((__m512i)words, _mm512_set1_epi32(INT32_MIN));
}

#include "split_vectors.h"

#include "split_scan.h"

const struct sieve_kernel sieve_avx512 = {SIMD_AVX512, split_build, split_free, split_scan};
#endif

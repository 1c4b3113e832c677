#if defined(__x86_64__)
#include <immintrin.h>

#include "split.h"

#define KERNEL __attribute__((target("avx2,bmi,bmi2")))

#include "gather_avx2.h"

typedef uint8_t lanes __attribute__((vector_size(32)));
typedef uint16_t half_lanes __attribute__((vector_size(32)));
typedef uint32_t word_lanes __attribute__((vector_size(32)));

KERNEL static inline lanes load_table(const uint8_t bytes[16])
{
    return (lanes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)bytes));
}

KERNEL static inline lanes shuffle(lanes table, lanes indexes)
{
    return (lanes)_mm256_shuffle_epi8((__m256i)table, (__m256i)indexes);
}

KERNEL static inline lanes average(lanes a, lanes b)
{
    return (lanes)_mm256_avg_epu8((__m256i)a, (__m256i)b);
}

KERNEL static inline word_lanes gather(const uint32_t *words, const uint32_t *numbers)
{
    return (word_lanes)gather_eight(words, numbers);
}

KERNEL static inline word_lanes shift_left(word_lanes words, word_lanes counts)
{
    return words << counts;
}

KERNEL static inline uint64_t nonzero_bits(lanes bytes)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_adds_epu8((__m256i)bytes, _mm256_set1_epi8(127)));
}

KERNEL static inline uint64_t top_bits(word_lanes words)
{
    return (uint32_t)_mm256_movemask_ps((__m256)words);
}

#include "split_vectors.h"

#include "split_scan.h"

const struct sieve_kernel sieve_avx2 = {SIMD_AVX2, split_build, split_free, split_scan};
#endif

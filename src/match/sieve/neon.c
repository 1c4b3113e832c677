#if defined(__AARCH64EL__)
#include <arm_neon.h>

#include "split.h"

#define KERNEL

typedef uint8x16_t lanes;
typedef uint16x8_t half_lanes;
typedef uint32x4_t word_lanes;

static inline lanes load_table(const uint8_t bytes[16])
{
    return vld1q_u8(bytes);
}

static inline lanes shuffle(lanes table, lanes indexes)
{
    return vqtbl1q_u8(table, indexes & 15);
}

static inline lanes average(lanes a, lanes b)
{
    return vrhaddq_u8(a, b);
}

static inline word_lanes gather(const uint32_t *words, const uint32_t *numbers)
{
    return (word_lanes){words[numbers[0]], words[numbers[1]], words[numbers[2]], words[numbers[3]]};
}

static inline word_lanes shift_left(word_lanes words, word_lanes counts)
{
    return words << counts;
}

static inline uint64_t nonzero_bits(lanes bytes)
{
    const lanes weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    lanes bits = vtstq_u8(bytes, bytes) & weights;
    return vaddvq_u16((half_lanes)vzip1q_u8(bits, vextq_u8(bits, bits, 8)));
}

static inline uint64_t top_bits(word_lanes words)
{
    return vaddvq_u32(vcltzq_s32((int32x4_t)words) & (word_lanes){1, 2, 4, 8});
}

#include "split_vectors.h"

#include "split_scan.h"

const struct sieve_kernel sieve_neon = {SIMD_NEON, split_build, split_free, split_scan};
#endif

#include "needle.h"

#include "sounder/check.h"
#include "sounder/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__AARCH64EL__)
#include <arm_neon.h>
#endif

/* Higher for bytes that are more frequent in text protocols and in binary headers. */
static size_t frequency(uint8_t byte, bool nocase)
{
    static const uint8_t ranks[256] = {
        ['%'] = 2,  ['&'] = 3,   ['_'] = 4,  [';'] = 5,   ['<'] = 6,   ['>'] = 7,  ['"'] = 8,
        ['z'] = 9,  ['q'] = 10,  ['j'] = 11, ['x'] = 12,  ['k'] = 13,  ['7'] = 14, ['6'] = 15,
        ['9'] = 16, ['8'] = 17,  ['5'] = 18, ['4'] = 19,  ['3'] = 20,  [':'] = 21, ['='] = 22,
        ['-'] = 23, [','] = 24,  ['v'] = 25, ['y'] = 26,  ['w'] = 27,  ['b'] = 28, ['2'] = 29,
        ['1'] = 30, [0xff] = 31, [1] = 32,   ['\r'] = 33, ['\n'] = 34, ['/'] = 35, ['.'] = 36,
        ['0'] = 37, ['f'] = 38,  ['g'] = 39, ['u'] = 40,  ['p'] = 41,  ['m'] = 42, ['h'] = 43,
        ['d'] = 44, ['c'] = 45,  ['l'] = 46, ['r'] = 47,  ['s'] = 48,  ['n'] = 49, ['i'] = 50,
        ['o'] = 51, ['a'] = 52,  ['t'] = 53, ['e'] = 54,  [' '] = 55,  [0] = 56};
    uint8_t rank = ranks[nocase ? ascii_lower(byte) : byte];
    return rank ? rank : byte < 0x80;
}

/* After `count` probes, of equally rare bytes the last, which is likely to be far from them. */
__attribute__((always_inline)) static inline struct needle_probe
rarest(struct slice bytes, bool nocase, const struct needle_probe *others, size_t count)
{
    enum { REPEAT_PENALTY = 256 };
    /* A score and then a place, so that the least is found without a branch. */
    size_t least = SIZE_MAX, order = count ? UINT16_MAX : 0;
    for (size_t i = 0; i < bytes.length; i++) {
        size_t score = frequency(bytes.data[i], nocase);
        for (const struct needle_probe *other = others; other < others + count; other++)
            score += REPEAT_PENALTY * ((size_t)((bytes.data[i] | other->fold) == other->byte) +
                                       (size_t)(i == other->offset) * (NEEDLE_PROBES - 1));
        least = MIN_OF(least, score << 16 | (i ^ order));
    }
    size_t best = (least ^ order) & UINT16_MAX;
    uint8_t byte = bytes.data[best];
    uint8_t fold = nocase && (uint8_t)(ascii_lower(byte) - 'a') < 26 ? 0x20 : 0;
    return (struct needle_probe){(uint16_t)best, byte | fold, fold};
}

struct needle needle_of(struct slice bytes, bool nocase)
{
    INVARIANT(bytes.length && bytes.length <= NEEDLE_MAX_LENGTH);
    /* Processors from before VBMI lower their clock for a short burst of the widest vectors. */
    static const uint8_t lanes[SIMD_LEVELS] = {
        [SIMD_PORTABLE] = 1, [SIMD_NEON] = 16,   [SIMD_SSE4] = 16,
        [SIMD_AVX2] = 32,    [SIMD_AVX512] = 32, [SIMD_AVX512_VBMI] = 64};
    struct needle needle = {.bytes = bytes, .nocase = nocase, .lanes = lanes[simd_level()]};
#pragma GCC unroll 3
    for (size_t i = 0; i < NEEDLE_PROBES; i++)
        needle.probes[i] = rarest(bytes, nocase, needle.probes, i);
    return needle;
}

static inline bool lies_at(const struct needle *needle, const uint8_t *at)
{
    struct slice there = slice_of(at, needle->bytes.length);
    return needle->nocase ? slice_equal_nocase(there, needle->bytes)
                          : slice_equal(there, needle->bytes);
}

/* Each of these gives a bit for every start, from `at` on, at which all probes agree. */
typedef uint64_t agreement(const struct needle_probe probes[NEEDLE_PROBES], const uint8_t *at);

static inline uint64_t agree_1(const struct needle_probe probes[NEEDLE_PROBES], const uint8_t *at)
{
    return (at[probes[0].offset] | probes[0].fold) == probes[0].byte;
}

/* Drops the starts before the first at which the whole needle lies. */
static inline uint64_t confirmed(const struct needle *needle, const uint8_t *at, uint64_t starts)
{
    while (UNLIKELY(starts) && !lies_at(needle, at + __builtin_ctzll(starts)))
        starts &= starts - 1;
    return starts;
}

/* There are at least `lanes` starts. The last block overlaps the one before it. */
__attribute__((always_inline)) static inline const uint8_t *scan(const struct needle *needle,
                                                                 const uint8_t *at,
                                                                 const uint8_t *last,
                                                                 ptrdiff_t lanes, agreement *agree)
{
    const struct needle kept = *needle; /* or each call would have the probes loaded again */
    const uint8_t *final = last - (lanes - 1);
    /* After one short step the first probe's loads are aligned, and split no cache line. */
    ptrdiff_t step = lanes - (ptrdiff_t)((uintptr_t)(at + kept.probes[0].offset) % (size_t)lanes);
    for (; at < final; at += step, step = lanes) {
        uint64_t starts = confirmed(needle, at, agree(kept.probes, at));
        if (starts)
            return at + __builtin_ctzll(starts);
    }
    uint64_t starts = confirmed(needle, final, agree(kept.probes, final));
    return starts ? final + __builtin_ctzll(starts) : NULL;
}

typedef uint8_t bytes_16 __attribute__((vector_size(16), aligned(1), may_alias));

/* Zero in each lane of a vector of this type at which the probe agrees, or all three do. */
#define MISFIT(type, at, probe)                                                                    \
    ((*(const type *)((at) + (probe).offset) | (probe).fold) ^ (probe).byte)
#define MISFITS(type, at, probes)                                                                  \
    (MISFIT(type, at, (probes)[0]) | MISFIT(type, at, (probes)[1]) | MISFIT(type, at, (probes)[2]))

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512bw")))

typedef uint8_t bytes_32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint8_t bytes_64 __attribute__((vector_size(64), aligned(1), may_alias));

static inline uint64_t agree_16(const struct needle_probe probes[NEEDLE_PROBES], const uint8_t *at)
{
    return (uint32_t)_mm_movemask_epi8((__m128i)(MISFITS(bytes_16, at, probes) == 0));
}

AVX2 static inline uint64_t agree_32(const struct needle_probe probes[NEEDLE_PROBES],
                                     const uint8_t *at)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)(MISFITS(bytes_32, at, probes) == 0));
}

AVX512 static inline uint64_t agree_64(const struct needle_probe probes[NEEDLE_PROBES],
                                       const uint8_t *at)
{
    __m512i misfits = (__m512i)MISFITS(bytes_64, at, probes);
    return _mm512_testn_epi8_mask(misfits, misfits);
}

AVX2 static const uint8_t *scan_32(const struct needle *needle, const uint8_t *first,
                                   const uint8_t *last)
{
    return scan(needle, first, last, 32, agree_32);
}

AVX512 static const uint8_t *scan_64(const struct needle *needle, const uint8_t *first,
                                     const uint8_t *last)
{
    return scan(needle, first, last, 64, agree_64);
}
#elif defined(__AARCH64EL__)
static inline uint64_t agree_16(const struct needle_probe probes[NEEDLE_PROBES], const uint8_t *at)
{
    uint8x16_t agreed = vceqzq_u8(MISFITS(bytes_16, at, probes));
    /* Narrowing says in one step whether any lane agrees. Only then is a mask worth making. */
    if (LIKELY(!vget_lane_u64((uint64x1_t)vshrn_n_u16((uint16x8_t)agreed, 4), 0)))
        return 0;
    agreed &= (uint8x16_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    return vaddv_u8(vget_low_u8(agreed)) | (uint64_t)vaddv_u8(vget_high_u8(agreed)) << 8;
}
#endif

const uint8_t *needle_find(const struct needle *needle, const uint8_t *first, const uint8_t *last)
{
#if defined(__x86_64__) || defined(__AARCH64EL__)
    ptrdiff_t lanes = MIN_OF(last - first + 1, needle->lanes);
#if defined(__x86_64__)
    if (lanes >= 64)
        return scan_64(needle, first, last);
    if (lanes >= 32)
        return scan_32(needle, first, last);
#endif
    if (lanes >= 16)
        return scan(needle, first, last, 16, agree_16);
#endif
    return scan(needle, first, last, 1, agree_1);
}

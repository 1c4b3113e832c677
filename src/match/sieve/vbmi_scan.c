#if defined(__x86_64__)
#include "intrinsics.h"
#include "vbmi.h"

#define VECTORS TARGET("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,gfni,bmi,bmi2")
#define INLINE_VECTORS VECTORS __attribute__((always_inline)) static inline

enum { BLOCK = 64, LAST_TAP = 11, MOST_PENDING = 64, MOST_LISTED = 64 };
enum { XOR_OF_THREE = 0x96, AND_OF_THREE = 0x80 }; /* truth tables for VPTERNLOG */

struct scanning {
    const struct vbmi_sieve *sieve;
    struct sieve_scanning common;
};

struct pass {
    struct slice data;
    const struct sieve_group *groups, *end;
};

/* Blocks with survivors wait here, so that the loop over blocks has no branch to mispredict. */
struct pending {
    size_t starts[MOST_PENDING + 2];
    uint64_t survivors[MOST_PENDING + 2];
};

INLINE_VECTORS uint64_t first_bits(size_t count)
{
    return _bzhi_u64(UINT64_MAX, (unsigned)MIN_OF(count, BLOCK));
}

INLINE_VECTORS bool is_at(const struct sieve_entry *entry, struct slice data, size_t window)
{
    size_t start = window - entry->window;
    if (window < entry->window || start + entry->length > data.length)
        return false;
    __m256i found = _mm256_maskz_loadu_epi8((uint32_t)first_bits(entry->length), data.data + start);
    found = _mm256_or_si256(found, _mm256_maskz_set1_epi8(entry->letters, 0x20));
    return !_mm256_cmpneq_epi8_mask(found, _mm256_loadu_epi8(entry->bytes));
}

INLINE_VECTORS void look_up(const struct scanning *scanning, size_t at, uint32_t key)
{
    const struct vbmi_sieve *sieve = scanning->sieve;
    const uint32_t *run = &sieve->runs[key >> sieve->shift];
    for (const struct sieve_entry *entry = sieve->entries + run[0]; entry < sieve->entries + run[1];
         entry++)
        if (entry->key == key && !sieve_has_reported(&scanning->common, entry->literal) &&
            is_at(entry, scanning->common.data, at))
            sieve_report(&scanning->common, entry->literal);
}

/*
 * Drops the positions inside a run of one byte. No literal's window lies there, unless the whole
 * literal is such a run, and that is found where the run starts.
 */
INLINE_VECTORS uint64_t outside_runs(struct slice data, size_t start, unsigned span)
{
    uint64_t changes = !start;
    for (size_t tap = 0; tap < span; tap++) {
        size_t at = MIN_OF(start + tap, data.length);
        uint64_t inside = first_bits(data.length - at),
                 with_previous = at ? inside : inside & ~1ULL;
        changes |= ~inside | _mm512_cmpneq_epi8_mask(
                                 _mm512_maskz_loadu_epi8(inside, data.data + at),
                                 _mm512_maskz_loadu_epi8(with_previous, data.data + at - 1));
    }
    return changes;
}

/* Lists the survivors of some pending blocks, from *next on. Returns how many there are. */
INLINE_VECTORS size_t list_survivors(struct slice data, const struct pending *pending, size_t *next,
                                     size_t count, enum sieve_shape shape,
                                     uint32_t positions[MOST_LISTED + BLOCK])
{
    const __m512i lanes = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    size_t listed = 0;
    for (; *next < count && listed < MOST_LISTED; ++*next) {
        size_t start = pending->starts[*next];
        uint64_t survivors = pending->survivors[*next];
        if (UNLIKELY(__builtin_popcountll(survivors) > 8))
            survivors &= outside_runs(data, start, sieve_taps[shape][SIEVE_TAPS - 1] + 1U);
        size_t found = (size_t)__builtin_popcountll(survivors), at = 0;
        __m512i offsets = _mm512_maskz_compress_epi8(survivors, lanes);
        do {
            __m512i sixteen = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(offsets));
            _mm512_storeu_si512(positions + listed + at,
                                _mm512_add_epi32(sixteen, _mm512_set1_epi32((int)start)));
            offsets = _mm512_alignr_epi32(offsets, offsets, 4);
            at += 16;
        } while (UNLIKELY(at < found));
        listed += found;
    }
    return listed;
}

/* Each step is a loop without branches, and leaves fewer positions to the next. */
INLINE_VECTORS void confirm(const struct scanning *scanning, const struct pending *pending,
                            size_t count, enum sieve_shape shape)
{
    const struct vbmi_sieve *sieve = scanning->sieve;
    struct slice data = scanning->common.data;
    uint32_t positions[MOST_LISTED + BLOCK];
    uint64_t likely[SIEVE_WIDE_KEY * (MOST_LISTED + BLOCK) + 1]; /* a position, then a key */
    for (size_t next = 0; next < count;) {
        size_t listed = list_survivors(data, pending, &next, count, shape, positions), kept = 0;
        for (size_t i = 0; i < listed; i++) {
            size_t at = positions[i];
            __m128i window =
                _mm_maskz_loadu_epi8((uint16_t)first_bits(data.length - at), data.data + at);
            uint64_t low = (uint64_t)_mm_cvtsi128_si64(window),
                     high = (uint64_t)_mm_extract_epi64(window, 1);
#pragma GCC unroll 6
            for (unsigned width = 0; width < COUNT_OF(sieve_key_widths); width++) {
                if ((width == SIEVE_WIDE_KEY) != (shape == SIEVE_WIDE) ||
                    !(sieve->key_widths >> width & 1))
                    continue;
                uint32_t key = sieve_key(low, high, sieve_key_widths[width]);
                likely[kept] = at << 32 | key;
                kept += sieve->known_keys[key >> sieve->shift] >> key % 32 & 1;
            }
        }
        for (size_t i = 0; i < kept; i++)
            look_up(scanning, likely[i] >> 32, (uint32_t)likely[i]);
    }
}

/* `left` bytes can be read at `block`. The scalar twin is hashes_of in vbmi_build.c. */
INLINE_VECTORS void hash_block(const uint8_t *block, size_t left, bool whole,
                               enum sieve_shape shape, __m512i hashes[SIEVE_PROBES])
{
    __m512i taps[SIEVE_TAPS];
#pragma GCC unroll 7
    for (unsigned i = 0; i < SIEVE_TAPS; i++) {
        size_t offset = whole ? sieve_taps[shape][i] : MIN_OF(sieve_taps[shape][i], left);
        __m512i bytes = whole ? _mm512_loadu_si512(block + offset)
                              : _mm512_maskz_loadu_epi8(first_bits(left - offset), block + offset);
        taps[i] = _mm512_gf2p8affine_epi64_epi8(bytes,
                                                _mm512_set1_epi64((long long)sieve_matrices[i]), 0);
    }
    if (shape == SIEVE_WIDE) {
        __m512i all = _mm512_ternarylogic_epi64(
            _mm512_ternarylogic_epi64(taps[0], taps[1], taps[2], XOR_OF_THREE),
            _mm512_ternarylogic_epi64(taps[3], taps[4], taps[5], XOR_OF_THREE), taps[6],
            XOR_OF_THREE);
#pragma GCC unroll 7
        for (unsigned i = 0; i < SIEVE_TAPS; i++)
            hashes[i] = _mm512_add_epi8(all, taps[i]);
        hashes[7] = _mm512_add_epi8(hashes[0], hashes[6]);
        return;
    }
    hashes[0] = _mm512_xor_si512(taps[0], taps[1]);
    hashes[1] = _mm512_add_epi8(_mm512_add_epi8(taps[0], taps[1]), taps[1]);
    hashes[2] = _mm512_add_epi8(hashes[0], taps[2]);
    hashes[3] = _mm512_xor_si512(hashes[2], taps[3]);
    hashes[4] = _mm512_add_epi8(_mm512_xor_si512(hashes[1], taps[2]), taps[3]);
    hashes[5] = _mm512_add_epi8(hashes[3], taps[4]);
    hashes[6] = _mm512_ternarylogic_epi64(hashes[4], taps[4], taps[5], XOR_OF_THREE);
    hashes[7] = _mm512_add_epi8(_mm512_xor_si512(hashes[5], taps[5]), taps[6]);
}

struct loaded_table {
    __m512i low, high;
};

INLINE_VECTORS struct loaded_table load_table(const uint8_t table[128])
{
    struct loaded_table loaded = {_mm512_load_si512(table), _mm512_load_si512(table + BLOCK)};
    /* Or the compiler loads it again for each block, and loads are the bottleneck. */
    PIN_VECTORS(loaded.low, loaded.high);
    return loaded;
}

INLINE_VECTORS __m512i probe(struct loaded_table table, __m512i hash)
{
    return _mm512_permutex2var_epi8(table.low, hash, table.high);
}

/* Filters `blocks` blocks, which share each load of a table. Returns how many are now pending. */
INLINE_VECTORS size_t filter(const struct pass *pass, size_t start, unsigned blocks, bool whole,
                             enum sieve_shape shape, struct pending *pending, size_t count)
{
    size_t left = pass->data.length - start;
    __m512i hashes[2][SIEVE_PROBES], passed[2];
#pragma GCC unroll 2
    for (size_t i = 0; i < blocks; i++) {
        hash_block(pass->data.data + start + i * BLOCK, left - i * BLOCK, whole, shape, hashes[i]);
        passed[i] = _mm512_setzero_si512();
    }
    for (const struct sieve_group *group = pass->groups; group < pass->end; group++) {
        __m512i buckets[2];
#pragma GCC unroll 4
        for (unsigned at = 0; at < SIEVE_PROBES; at += 2) {
            struct loaded_table first = load_table(group->tables[at]),
                                second = load_table(group->tables[at + 1]);
#pragma GCC unroll 2
            for (size_t i = 0; i < blocks; i++) {
                __m512i one = probe(first, hashes[i][at]), other = probe(second, hashes[i][at + 1]);
                buckets[i] = at ? _mm512_ternarylogic_epi64(buckets[i], one, other, AND_OF_THREE)
                                : _mm512_and_si512(one, other);
            }
        }
#pragma GCC unroll 2
        for (size_t i = 0; i < blocks; i++)
            passed[i] = _mm512_or_si512(passed[i], buckets[i]);
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < blocks; i++) {
        uint64_t survivors =
            _mm512_test_epi8_mask(passed[i], passed[i]) & (whole ? UINT64_MAX : first_bits(left));
        pending->starts[count] = start + i * BLOCK;
        pending->survivors[count] = survivors;
        count += survivors != 0;
    }
    return count;
}

INLINE_VECTORS void run_pass(const struct scanning *scanning, enum sieve_shape shape)
{
    const struct sieve_group *groups = scanning->sieve->groups[shape];
    const struct pass pass = {scanning->common.data, groups,
                              groups + scanning->sieve->group_counts[shape]};
    struct pending pending;
    size_t length = scanning->common.data.length, start = 0, count = 0;
    for (; start + 2 * (size_t)BLOCK + LAST_TAP <= length; start += 2 * (size_t)BLOCK) {
        count = filter(&pass, start, 2, true, shape, &pending, count);
        if (UNLIKELY(count >= MOST_PENDING - 2)) {
            confirm(scanning, &pending, count, shape);
            count = 0;
        }
    }
    for (size_t shortest = shape == SIEVE_WIDE ? LAST_TAP + 1 : 2; start + shortest <= length;
         start += BLOCK)
        count = filter(&pass, start, 1, false, shape, &pending, count);
    confirm(scanning, &pending, count, shape);
}

VECTORS static void scan(const struct sieve *common, const struct sieve_scanning *request)
{
    const struct scanning scanning = {(const struct vbmi_sieve *)common, *request};
    if (scanning.sieve->group_counts[SIEVE_NARROW])
        run_pass(&scanning, SIEVE_NARROW);
    if (scanning.sieve->group_counts[SIEVE_WIDE])
        run_pass(&scanning, SIEVE_WIDE);
}

const struct sieve_kernel sieve_vbmi = {SIMD_AVX512_VBMI, vbmi_build, vbmi_free, scan};
#endif

/*
 * The split sieve without vectors. In place of nibble tables, windows are filtered by shift-or:
 * a byte's misfits have a bit for each place in a window and each bucket in which it does not fit.
 */
#include "split.h"

#define KERNEL

enum { BUCKETS = 12, ALL_BUCKETS = (1 << BUCKETS) - 1, FOLDED_BYTES = 128 };
enum { SPARE_BITS = 64 - WINDOW_LENGTH * BUCKETS };

static struct sieve *build(const struct literal *literals, size_t count)
{
    /* By a window's length: its buckets. Short windows would blunt those of the long. */
    static const uint8_t first_bucket[WINDOW_LENGTH + 2] = {0, 0, 0, 1, 2, 5, BUCKETS};
    struct split_sieve *sieve = split_build_without_groups(literals, count);
    if (!sieve)
        return NULL;
    sieve->misfits = must_allocate(FOLDED_BYTES, sizeof *sieve->misfits);
    memset(sieve->misfits, 0xff, FOLDED_BYTES * sizeof *sieve->misfits);
    uint64_t beyond = 0;
    for (size_t i = 0; i < sieve->windows.count; i++) {
        struct split_entry entry = sieve->windows.entries[i];
        const struct literal *literal = &literals[entry.literal];
        unsigned length = MIN_OF(literal->length, (unsigned)WINDOW_LENGTH),
                 first = first_bucket[length];
        size_t bucket = first + i % (first_bucket[length + 1] - first);
        for (unsigned place = 0; place < WINDOW_LENGTH; place++) {
            uint64_t bit = 1ULL << ((WINDOW_LENGTH - 1 - place) * BUCKETS + bucket);
            if (place < length)
                sieve->misfits[split_fold(literal->bytes[entry.offset + place])] &= ~bit;
            else
                beyond |= bit;
        }
    }
    for (size_t byte = 0; byte < FOLDED_BYTES; byte++)
        sieve->misfits[byte] = (sieve->misfits[byte] & ~beyond) << SPARE_BITS;
    return &sieve->common;
}

static inline void fold_chunk(const struct split_sieve *sieve, struct split_chunk *chunk,
                              const uint8_t *bytes, size_t count)
{
    (void)sieve;
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at++)
        chunk->folded[CHUNK_MARGIN + at] = split_fold(bytes[at]);
}

/* It goes backwards, so that each byte completes the window that begins with it. */
static inline uint64_t filter_windows(const uint64_t *misfits, const uint8_t *windows, size_t count)
{
    const uint64_t none_fits = (uint64_t)ALL_BUCKETS << (WINDOW_LENGTH - 1) * BUCKETS << SPARE_BITS;
    uint64_t state = 0, survivors = 0;
    for (size_t at = count + WINDOW_LENGTH - 1; at-- > count;)
        state = state << BUCKETS | misfits[windows[at]];
#pragma GCC unroll 4
    for (size_t at = count; at--;) {
        state = state << BUCKETS | misfits[windows[at]];
        survivors = 2 * survivors + (state < none_fits);
    }
    return survivors;
}

static inline uint64_t changes_in(const uint8_t bytes[65])
{
    uint64_t changes = 0;
    for (size_t at = 64; at--;)
        changes = 2 * changes + (bytes[at] != bytes[at + 1]);
    return changes;
}

static inline uint64_t gram_survives(const struct split_sieve *sieve, const uint8_t *gram)
{
    uint32_t word = sieve->words[gram_word_number(gram, sieve->word_shift)];
    return (word << gram_own_bit(gram) &
            (word << gram_context_bit(gram, true) | word << gram_context_bit(gram, false))) >>
           31;
}

static inline void filter_chunk(const struct split_sieve *sieve, struct split_chunk *chunk,
                                size_t count)
{
    const uint8_t *folded = chunk->folded + CHUNK_MARGIN;
    for (size_t first = 0; sieve->windows.count && first < count; first += 64)
        chunk->windows[first / 64] = filter_windows(sieve->misfits, folded - GRAM_CONTEXT + first,
                                                    MIN_OF(count - first, (size_t)64));
    size_t probes = (count + GRAM_STRIDE - 1) / GRAM_STRIDE;
    for (size_t first = 0; sieve->words && first < probes; first += 64) {
        uint64_t bits = 0;
        for (size_t probe = MIN_OF(probes, first + 64); probe-- > first;)
            bits = 2 * bits + gram_survives(sieve, folded + GRAM_STRIDE * probe);
        chunk->grams[first / 64] = bits;
    }
}

#include "split_scan.h"

const struct sieve_kernel sieve_portable = {SIMD_PORTABLE, build, split_free, split_scan};

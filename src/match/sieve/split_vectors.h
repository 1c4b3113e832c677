/*
 * The split sieve's filters for vectors of any width. The kernel first defines KERNEL, the vector
 * types `lanes`, `half_lanes` and `word_lanes`, of 8, 16 and 32 bits, and these:
 *
 *   load_table(bytes)           16 bytes, in every 16 lanes
 *   shuffle(table, indexes)     by the lower nibble of indexes that are under 128
 *   average(a, b)               as split_average
 *   gather(words, numbers)      the word of that number, in each lane
 *   shift_left(words, counts)   each lane by its own count
 *   nonzero_bits(lanes)         a bit for each lane
 *   top_bits(word_lanes)        each lane's
 */
#pragma once

#include "split.h"

#define INLINE_KERNEL KERNEL __attribute__((always_inline)) static inline

enum { LANES = sizeof(lanes), WORD_LANES = LANES / GRAM_STRIDE };
/* The bytes whose probes fill whole bytes of `grams`. */
enum { STEP = LANES > 32 ? LANES : 32 };

INLINE_KERNEL lanes load_lanes(const uint8_t *bytes)
{
    lanes loaded;
    memcpy(&loaded, bytes, LANES);
    return loaded;
}

INLINE_KERNEL lanes fold_lanes(struct split_chunk *chunk, size_t at, const uint8_t *bytes)
{
    lanes folded = load_lanes(bytes);
    folded ^= shuffle(load_table(split_folds), folded >> 4);
    memcpy(chunk->folded + CHUNK_MARGIN + at, &folded, LANES);
    return folded;
}

INLINE_KERNEL void number_words(struct split_chunk *chunk, size_t at, lanes folded,
                                word_lanes shift)
{
    word_lanes numbers = (word_lanes)folded * gram_multiplier >> shift;
    memcpy((uint8_t *)chunk->word_numbers + at, &numbers, LANES);
}

/* Word numbers from an earlier table could be too large, so it writes all that will be read. */
INLINE_KERNEL void fold_and_number(struct split_chunk *chunk, const uint8_t *bytes, size_t count,
                                   bool numbers, word_lanes shift)
{
    size_t at = 0;
#pragma GCC unroll 2
    for (; at < count / LANES * LANES; at += LANES) {
        lanes folded = fold_lanes(chunk, at, bytes + at);
        if (numbers)
            number_words(chunk, at, folded, shift);
    }
    if (at) {
        fold_lanes(chunk, count - LANES, bytes + count - LANES);
    } else {
        memcpy(chunk->folded + CHUNK_MARGIN, bytes, count);
        fold_lanes(chunk, 0, chunk->folded + CHUNK_MARGIN);
    }
    for (size_t step = 0; numbers && step < STEP; step += LANES)
        number_words(chunk, at + step, load_lanes(chunk->folded + CHUNK_MARGIN + at + step), shift);
}

INLINE_KERNEL void fold_chunk(const struct split_sieve *sieve, struct split_chunk *chunk,
                              const uint8_t *bytes, size_t count)
{
    word_lanes shift = (word_lanes){0} + sieve->word_shift;
    if (sieve->words)
        fold_and_number(chunk, bytes, count, true, shift);
    else
        fold_and_number(chunk, bytes, count, false, shift);
}

/* What a loop over a chunk keeps in registers. */
struct filters {
    lanes only_group[NIBBLE_PROBES];
    const struct nibble_group *groups;
    size_t group_count;
    const uint32_t *words;
};

struct survivors {
    uint64_t windows, grams;
};

/* Its scalar twins are nibble_sets_for and the gram functions of split.h. */
INLINE_KERNEL struct survivors filter_lanes(const struct filters *filters, bool grams,
                                            const uint8_t *windows, const uint32_t *word_numbers)
{
    lanes bytes[WINDOW_LENGTH];
#pragma GCC unroll 5
    for (unsigned i = 0; i < WINDOW_LENGTH; i++)
        bytes[i] = load_lanes(windows + i);
    lanes two = average(bytes[0], bytes[1]), three = average(two, bytes[2]), passed = {0};
    const lanes hashes[WIDE_NIBBLE_PROBES] = {
        bytes[0], bytes[1],      two,          bytes[2], three, bytes[3], average(three, bytes[3]),
        bytes[4], bytes[0] >> 3, bytes[1] >> 3};
    if (filters->group_count == 1) {
        passed = ~passed;
#pragma GCC unroll 8
        for (unsigned i = 0; i < NIBBLE_PROBES; i++)
            passed &= shuffle(filters->only_group[i], hashes[i]);
    }
    for (size_t group = 0; filters->group_count > 1 && group < filters->group_count; group++) {
        lanes buckets = ~(lanes){0};
#pragma GCC unroll 10
        for (unsigned i = 0; i < WIDE_NIBBLE_PROBES; i++)
            buckets &= shuffle(load_table(filters->groups[group].tables[i]), hashes[i]);
        passed |= buckets;
    }
    struct survivors survivors = {.windows = nonzero_bits(passed)};
    if (grams) {
        word_lanes words = gather(filters->words, word_numbers);
        word_lanes own = ~(word_lanes)bytes[GRAM_CONTEXT] & 31, before = (word_lanes)two & 31;
        word_lanes after = (word_lanes)((half_lanes)bytes[4] * context_multiplier) >> 27;
        survivors.grams = top_bits(shift_left(words, own) &
                                   (shift_left(words, before) | shift_left(words, after)));
    }
    return survivors;
}

INLINE_KERNEL void filter_with(const struct split_sieve *sieve, struct split_chunk *chunk,
                               size_t count, size_t group_count, bool grams)
{
    struct filters filters = {
        .groups = sieve->groups, .group_count = group_count, .words = sieve->words};
#pragma GCC unroll 8
    for (unsigned i = 0; i < NIBBLE_PROBES; i++)
        filters.only_group[i] =
            group_count == 1 ? load_table(sieve->groups->tables[i]) : (lanes){0};
    const uint8_t *windows = chunk->folded + CHUNK_MARGIN - GRAM_CONTEXT;
    for (size_t step = 0; step < (count + STEP - 1) / STEP; step++) {
        struct survivors all = {0};
#pragma GCC unroll 2
        for (size_t at = 0; at < STEP; at += LANES) {
            struct survivors some =
                filter_lanes(&filters, grams, windows + step * STEP + at,
                             chunk->word_numbers + (step * STEP + at) / GRAM_STRIDE);
            all.windows |= some.windows << at;
            all.grams |= some.grams << at / GRAM_STRIDE;
        }
        if (group_count)
            memcpy((uint8_t *)chunk->windows + step * (STEP / 8), &all.windows, STEP / 8);
        if (grams)
            memcpy((uint8_t *)chunk->grams + step * (STEP / 32), &all.grams, STEP / 32);
    }
}

/* Each usual kind of table gets a loop of its own. */
INLINE_KERNEL void filter_chunk(const struct split_sieve *sieve, struct split_chunk *chunk,
                                size_t count)
{
    if (sieve->group_count == 1 && sieve->words)
        filter_with(sieve, chunk, count, 1, true);
    else if (sieve->group_count == 1)
        filter_with(sieve, chunk, count, 1, false);
    else if (!sieve->group_count)
        filter_with(sieve, chunk, count, 0, true);
    else
        filter_with(sieve, chunk, count, MAX_OF(sieve->group_count, (size_t)2),
                    sieve->words != NULL);
}

INLINE_KERNEL uint64_t changes_in(const uint8_t bytes[65])
{
    uint64_t changes = 0;
    for (size_t at = 0; at < 64; at += LANES)
        changes |= nonzero_bits(load_lanes(bytes + at) ^ load_lanes(bytes + at + 1)) << at;
    return changes;
}

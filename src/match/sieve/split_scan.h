/*
 * The split sieve's scan, which each kernel includes and so compiles for its own instructions.
 * The kernel first defines KERNEL, the attributes of its functions, and these:
 *
 *   fold_chunk(sieve, chunk, bytes, count)   fills `folded` from that many bytes
 *   filter_chunk(sieve, chunk, count)        fills `windows` and `grams` for that many positions
 *   changes_in(bytes)                        a bit for each of 64 that differs from the next
 */
#pragma once

#include "split.h"

typedef uint8_t literal_lanes __attribute__((vector_size(LITERAL_MAX_LENGTH)));

KERNEL static inline bool starts_with(struct slice data, const struct literal *literal)
{
    if (UNLIKELY(data.length < LITERAL_MAX_LENGTH)) {
        struct slice bytes = slice_of(literal->bytes, literal->length);
        return literal->nocase ? slice_starts_with_nocase(data, bytes)
                               : slice_starts_with(data, bytes);
    }
    static const literal_lanes places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    literal_lanes found, wanted;
    memcpy(&found, data.data, sizeof found);
    memcpy(&wanted, literal->bytes, sizeof wanted);
    found |= (literal_lanes)(wanted - 'a' < 26) & (uint8_t)(literal->nocase << 5);
    literal_lanes misfits = (found ^ wanted) & (literal_lanes)(places < literal->length);
    uint64_t words[4];
    memcpy(words, &misfits, sizeof words);
    return !(words[0] | words[1] | words[2] | words[3]);
}

KERNEL static inline bool is_known(const struct split_index *index, struct split_key key)
{
    return !(key.needs & ~index->known[key.hash >> index->shift]);
}

/* `at` may lie before the buffer or beyond it. */
KERNEL static inline void look_up(const struct split_sieve *sieve,
                                  const struct sieve_scanning *scanning,
                                  const struct split_index *index, struct split_key key, size_t at)
{
    const uint32_t *firsts = &index->firsts[key.hash >> index->shift];
    for (uint32_t i = firsts[0]; i < firsts[1]; i++) {
        struct split_entry entry = index->entries[i];
        size_t start = at - entry.offset;
        if (entry.tag == key.tag && start < scanning->data.length &&
            !sieve_has_reported(scanning, entry.literal) &&
            starts_with(slice_from(scanning->data, start), &sieve->common.literals[entry.literal]))
            sieve_report(scanning, entry.literal);
    }
}

/* Queues the words that hold any of the first `count` bits, and returns how many there are. */
KERNEL static inline size_t queue_survivors(struct split_chunk *chunk, uint64_t *bits, size_t count)
{
    size_t queued = 0;
    bits[count / 64] &= (1ULL << count % 64) - 1;
    for (size_t word = 0; word <= count / 64; word++) {
        uint64_t survivors = bits[word];
        chunk->queued[queued] = survivors;
        chunk->queued_at[queued] = (uint16_t)(word * 64);
        queued += survivors != 0;
    }
    return queued;
}

/* Takes one survivor from a word and queues the rest again, so that no branch depends on them. */
KERNEL static inline size_t take_survivor(struct split_chunk *chunk, size_t next, size_t *queued)
{
    uint64_t survivors = chunk->queued[next], rest = survivors & (survivors - 1);
    uint16_t first = chunk->queued_at[next];
    chunk->queued[*queued] = rest;
    chunk->queued_at[*queued] = first;
    *queued += rest != 0;
    return first + (size_t)__builtin_ctzll(survivors);
}

/*
 * A bit for each of the 64 positions from `first` on whose window is not inside a run of one byte.
 * No literal's window is such a run unless the whole literal is, which is found where a run starts.
 */
KERNEL __attribute__((noinline)) static uint64_t outside_runs(struct slice data, size_t first)
{
    enum { BEFORE = GRAM_CONTEXT + 1 };
    uint8_t bytes[64 + WINDOW_LENGTH] = {0};
    size_t missing = first ? 0 : BEFORE;
    struct slice there =
        slice_head(slice_from(data, first + missing - BEFORE), sizeof bytes - missing);
    memcpy(bytes + missing, there.data, there.length);
    /* Into a window's first byte, and into its last. Those between are in one or the other. */
    uint64_t early = changes_in(bytes), late = changes_in(bytes + WINDOW_LENGTH - 1);
    uint64_t changes = (1U << missing) - 1;
    for (unsigned step = 0; step < WINDOW_LENGTH - 1; step++)
        changes |= early >> step | late << step;
    return changes;
}

typedef struct split_key key_maker(const uint8_t *folded, bool second);

/* Each step but the last has no branch to mispredict, and leaves fewer survivors to the next. */
KERNEL __attribute__((always_inline)) static inline void
confirm(const struct split_sieve *sieve, const struct sieve_scanning *scanning, size_t start,
        size_t queued, bool grams)
{
    struct split_chunk *chunk = scanning->scratch->chunk;
    const struct split_index index = grams ? sieve->grams : sieve->windows;
    key_maker *key_at = grams ? gram_key : window_key;
    const size_t stride = grams ? GRAM_STRIDE : 1, back = grams ? 0 : GRAM_CONTEXT;
    const uint8_t *folded = chunk->folded + CHUNK_MARGIN - back;
    size_t likely = 0;
    for (size_t next = 0; next < queued; next++) {
        size_t at = stride * take_survivor(chunk, next, &queued);
        bool first = is_known(&index, key_at(folded + at, false)),
             second = is_known(&index, key_at(folded + at, true));
        chunk->likely[likely] = (uint16_t)(2 * at);
        likely += first;
        chunk->likely[likely] = (uint16_t)(2 * at + 1);
        likely += second;
    }
    for (size_t i = 0; i < likely; i++) {
        size_t at = chunk->likely[i] / 2;
        look_up(sieve, scanning, &index, key_at(folded + at, chunk->likely[i] % 2),
                start + at - back);
    }
}

KERNEL static inline void confirm_windows(const struct split_sieve *sieve,
                                          const struct sieve_scanning *scanning, size_t start,
                                          size_t count)
{
    struct split_chunk *chunk = scanning->scratch->chunk;
    size_t queued = queue_survivors(chunk, chunk->windows, count), kept = 0;
    for (size_t i = 0; i < queued; i++) {
        uint64_t survivors = chunk->queued[i];
        if (UNLIKELY(survivors & survivors >> 1 & survivors >> 2))
            survivors &= outside_runs(scanning->data, start + chunk->queued_at[i]);
        chunk->queued[kept] = survivors;
        chunk->queued_at[kept] = chunk->queued_at[i];
        kept += survivors != 0;
    }
    confirm(sieve, scanning, start, kept, false);
}

KERNEL static inline void confirm_grams(const struct split_sieve *sieve,
                                        const struct sieve_scanning *scanning, size_t start,
                                        size_t count)
{
    struct split_chunk *chunk = scanning->scratch->chunk;
    size_t probes = (count + GRAM_STRIDE - 1) / GRAM_STRIDE;
    confirm(sieve, scanning, start, queue_survivors(chunk, chunk->grams, probes), true);
}

KERNEL static void split_scan(const struct sieve *common, const struct sieve_scanning *scanning)
{
    const struct split_sieve *sieve = (const struct split_sieve *)common;
    struct split_chunk *chunk = scanning->scratch->chunk;
    const struct slice data = scanning->data;
    if (data.length < sieve->shortest)
        return;
    /* No window or gram has fewer bytes than this. */
    size_t least = MIN_OF(sieve->shortest, (size_t)WINDOW_LENGTH);
    size_t positions = GRAM_CONTEXT + data.length - least + 1;
    for (size_t start = 0; start < positions; start += CHUNK) {
        size_t count = MIN_OF(positions - start, (size_t)CHUNK);
        if (start)
            memcpy(chunk->folded + CHUNK_MARGIN - 8, chunk->folded + CHUNK_MARGIN + CHUNK - 8, 8);
        fold_chunk(sieve, chunk, data.data + start,
                   MIN_OF(data.length - start, (size_t)CHUNK + CHUNK_MARGIN));
        filter_chunk(sieve, chunk, count);
        if (sieve->windows.count)
            confirm_windows(sieve, scanning, start, count);
        if (sieve->words)
            confirm_grams(sieve, scanning, start, count);
    }
}

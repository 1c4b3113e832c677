/*
 * The sieve for processors whose widest table in a register has 16 bytes. Such tables can filter
 * only some dozens of literals, and a table in memory is too slow to ask at every position. So the
 * literals are split:
 *
 * - Short ones go into nibble tables. Eight hashes of the five bytes at a position, its window,
 *   each index one with a shuffle. A table's eight bit planes are independent filters, called
 *   buckets, and a position survives if one bucket has all eight. Eight tables are a group.
 * - Long ones go into a Bloom filter in memory, which is asked at every fourth position only. Four
 *   bytes, the gram, pick a word and one bit of it. The two bytes before the gram pick another
 *   bit, and so do the two after it, and either will do. A literal is entered four times, once for
 *   each way in which it can lie across the probes.
 *
 * Both read a folded copy of the buffer, a chunk at a time. It has no case, leaves a shuffle's top
 * bit clear, and may be read past its ends. A gram begins two bytes into its position's window, so
 * that the two filters share their loads.
 */
#pragma once

#include <endian.h>

#include "sieve.h"

enum {
    WINDOW_LENGTH = 5,
    NIBBLE_PROBES = 8,
    WIDE_NIBBLE_PROBES = 10, /* with several groups, the first two bytes' upper bits too */
    GRAM_LENGTH = 4,
    GRAM_STRIDE = 4,
    GRAM_CONTEXT = 2,
    CHUNK = 4096,
    CHUNK_MARGIN = 64,
};

/* By a byte's upper nibble: what folding XORs it with. */
static const uint8_t split_folds[16] = {0x00, 0x07, 0x0b, 0x0d, 0x06, 0x09, 0x26, 0x29,
                                        0xe3, 0xe5, 0xbe, 0xda, 0xbc, 0xc1, 0xe8, 0xcf};

static const uint32_t gram_multiplier = 0x9e3779b1U;
static const uint16_t context_multiplier = 0x9e3bU;

struct nibble_group {
    uint8_t tables[WIDE_NIBBLE_PROBES][16];
};

/* A literal, and where in it the window or gram of a survivor would be. */
struct split_entry {
    uint32_t tag : 8, offset : 5, literal : 19;
};

/* What a survivor is looked up by. */
struct split_key {
    uint32_t hash;  /* its top bits pick a slot */
    uint32_t needs; /* bits of the slot's `known` */
    uint8_t tag;
};

struct split_index {
    uint32_t *known;  /* by slot: a second filter */
    uint32_t *firsts; /* by slot: where its entries begin, and those of the one before end */
    struct split_entry *entries;
    size_t count;
    unsigned shift;
};

struct split_sieve {
    struct sieve common;
    size_t shortest;
    uint64_t *misfits; /* the portable kernel's filter in place of groups */
    uint32_t *words;   /* or NULL */
    unsigned word_shift;
    struct split_index windows, grams;
    size_t group_count;
    struct nibble_group groups[];
};

/* A chunk's first position is GRAM_CONTEXT bytes before its first byte. */
struct split_chunk {
    uint8_t folded[CHUNK_MARGIN + CHUNK + 3 * CHUNK_MARGIN];
    uint32_t word_numbers[(CHUNK + 2 * CHUNK_MARGIN) / GRAM_STRIDE];
    uint64_t windows[CHUNK / 64 + 1];             /* a bit for each position that survived */
    uint64_t grams[CHUNK / GRAM_STRIDE / 64 + 1]; /* and for each probe */
    /* Words of survivors that are not zero, and the number of each one's first bit. */
    uint64_t queued[CHUNK + 1];
    uint16_t queued_at[CHUNK + 1];
    uint16_t likely[2 * CHUNK + 1];
};

static inline uint8_t split_fold(uint8_t byte)
{
    return byte ^ split_folds[byte >> 4];
}

/* As load_le64, which compilers take apart when its neighbours overlap it. */
static inline uint64_t split_load(const uint8_t *bytes)
{
    uint64_t loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return le64toh(loaded);
}

/* An average brings upper bits down into the nibble that a shuffle reads, in one instruction. */
static inline uint8_t split_average(uint8_t a, uint8_t b)
{
    return (uint8_t)((a + b + 1) / 2);
}

/*
 * All that follows takes folded bytes. The low bits of a product depend only on the first bytes,
 * so one multiplication hashes every prefix, and a literal ignores the hashes that reach past it.
 */
static const uint64_t key_multiplier = 0x9e3779b97f4a9e35U;

/* The bits of `needs` that depend on more bytes than the key has. */
static const uint32_t needs_beyond_key = 0xffff0000;

/* `product` has `length` bytes of key, and a hash of `beyond` more. */
static inline struct split_key split_key_of(uint64_t product, unsigned length, unsigned beyond)
{
    uint64_t hash = (product << (64 - 8 * length) >> 32) * key_multiplier;
    return (struct split_key){(uint32_t)(hash >> 32),
                              1U << (hash >> 32 & 15) |
                                  1U << 16 << (product >> (8 * (length + beyond) - 4) & 15),
                              (uint8_t)(hash >> 36)};
}

/* Each survivor is looked up twice. A window's key is its first four bytes, or its first two. */
static inline struct split_key window_key(const uint8_t *window, bool narrow)
{
    return split_key_of(split_load(window) * key_multiplier, narrow ? 2 : 4, 1);
}

/* A gram's key has its context, on the one side or the other. */
static inline struct split_key gram_key(const uint8_t *gram, bool before)
{
    uint64_t bytes = before ? ~__builtin_bswap64(split_load(gram - 4)) : split_load(gram);
    return split_key_of(bytes * key_multiplier, GRAM_LENGTH + GRAM_CONTEXT, GRAM_CONTEXT);
}

static inline uint32_t gram_word_number(const uint8_t *gram, unsigned shift)
{
    return (uint32_t)split_load(gram) * gram_multiplier >> shift;
}

/* Bits of a word are counted from the top. Among zeros, this one differs from the context's. */
static inline unsigned gram_own_bit(const uint8_t *gram)
{
    return ~gram[0] & 31U;
}

static inline unsigned gram_context_bit(const uint8_t *gram, bool before)
{
    return before ? split_average(gram[-2], gram[-1]) & 31U
                  : (uint16_t)((unsigned)load_le16(gram + GRAM_LENGTH) * context_multiplier) >> 11U;
}

/* All but the filter of windows. NULL if the table would be slow. */
struct split_sieve *split_build_without_groups(const struct literal *literals, size_t count);
struct sieve *split_build(const struct literal *literals, size_t count);
void split_free(struct sieve *common);

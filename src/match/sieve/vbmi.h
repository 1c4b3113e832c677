/*
 * The sieve for processors with AVX-512 VBMI and GFNI.
 *
 * It is a Bloom filter held in vector registers. For 64 positions at once, seven bytes of the
 * buffer are scrambled (case drops out here) and combined into eight hashes. Each hash indexes a
 * 128-byte table with one permute. A table's eight bit planes are eight independent filters, called
 * buckets, and a position survives if one bucket has all eight of its hashes. Eight tables are a
 * group, which holds some 400 literals. Survivors, about one in a thousand, are looked up in a hash
 * table and compared in full.
 */
#pragma once

#include "sieve.h"

enum { SIEVE_TAPS = 7, SIEVE_PROBES = 8 };

/* Narrow taps are adjacent, and each hash covers a prefix of them, so short literals fit too. Wide
 * taps span more of a literal, and so fewer of them match ordinary text by chance. */
enum sieve_shape { SIEVE_NARROW, SIEVE_WIDE, SIEVE_SHAPES };

static const uint8_t sieve_taps[SIEVE_SHAPES][SIEVE_TAPS] = {{0, 1, 2, 3, 4, 5, 6},
                                                             {0, 2, 4, 6, 8, 10, 11}};

/* One 8 by 8 bit matrix for each tap, as GF2P8AFFINE takes it. Column 5, the case bit, is zero. */
static const uint64_t sieve_matrices[SIEVE_TAPS] = {
    0x854dca1805109b1dU, 0x4d130cded6035b0eU, 0x8ad2011f9ec491c5U, 0x4f93425ecbc8de09U,
    0x5706d85d8690024aU, 0x4ac153188e1a1400U, 0xd5d79f0b49148f87U,
};

/* A survivor is looked up by its first bytes, in each of these widths that some literal has. */
static const uint8_t sieve_key_widths[] = {2, 3, 4, 5, 7, 12};
enum { SIEVE_WIDE_KEY = 5 };

/* Aligned to a cache line when in a sieve. */
struct sieve_group {
    uint8_t tables[SIEVE_PROBES][128];
};

struct sieve_entry {
    uint8_t bytes[LITERAL_MAX_LENGTH];
    uint32_t letters; /* a bit for each byte whose case does not count */
    uint32_t literal, key;
    uint8_t length;
    uint8_t window; /* where in the literal the taps begin */
};

struct vbmi_sieve {
    struct sieve common;
    struct sieve_group *groups[SIEVE_SHAPES];
    size_t group_counts[SIEVE_SHAPES];
    unsigned key_widths; /* a bit for each that is in use */
    unsigned shift;
    uint32_t *runs;       /* by the top bits of a key: where its entries begin */
    uint32_t *known_keys; /* by the same: a bit for the lowest five of each key there */
    struct sieve_entry *entries;
    size_t count;
};

/* `low` and `high` are the 16 bytes at the window. */
static inline uint32_t sieve_key(uint64_t low, uint64_t high, unsigned width)
{
    const uint64_t fold = 0x2020202020202020U;
    low = (low | fold) << (width < 8 ? 64 - 8 * width : 0);
    high = width > 8 ? (high | fold) << (128 - 8 * width) : 0;
    low ^= low >> 32;
    return (uint32_t)(((low + (high >> 7)) * 0x9e3779b97f4a7c15U) >> 32);
}

struct sieve *vbmi_build(const struct literal *literals, size_t count);
void vbmi_free(struct sieve *common);

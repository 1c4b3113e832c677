#include <stdlib.h>

#include "sounder/rarity.h"
#include "vbmi.h"

enum {
    WIDE_SPAN = 12,
    MOST_FOR_ONE_PASS = 700, /* literals; with more, the long ones are worth a wide pass */
    MOST_GROUPS = 64,        /* each costs time on every byte */

};

/* The share of random positions that may survive a bucket. A survivor costs as much as a group
 * does on 500 positions. */
static const double most_survivors = 2.5e-4;

/* How many taps each narrow hash covers. */
static const uint8_t narrow_coverage[SIEVE_PROBES] = {2, 2, 3, 4, 4, 5, 6, 7};

static uint8_t scramble(uint8_t byte, uint64_t matrix)
{
    unsigned result = 0;
    for (unsigned bit = 0; bit < 8; bit++)
        result |= (unsigned)__builtin_parity((unsigned)(matrix >> 8 * (7 - bit)) & byte) << bit;
    return (uint8_t)result;
}

/* The scalar twin of hash_block in vbmi_scan.c. */
static void hashes_of(const uint8_t *window, enum sieve_shape shape, unsigned hashes[SIEVE_PROBES])
{
    unsigned taps[SIEVE_TAPS], all = 0;
    for (unsigned i = 0; i < SIEVE_TAPS; i++) {
        taps[i] = scramble(window[sieve_taps[shape][i]], sieve_matrices[i]);
        all ^= taps[i];
    }
    if (shape == SIEVE_WIDE) {
        for (unsigned i = 0; i < SIEVE_TAPS; i++)
            hashes[i] = all + taps[i];
        hashes[7] = hashes[0] + hashes[6];
        return;
    }
    hashes[0] = taps[0] ^ taps[1];
    hashes[1] = taps[0] + taps[1] + taps[1];
    hashes[2] = hashes[0] + taps[2];
    hashes[3] = hashes[2] ^ taps[3];
    hashes[4] = (hashes[1] ^ taps[2]) + taps[3];
    hashes[5] = hashes[3] + taps[4];
    hashes[6] = hashes[4] ^ taps[4] ^ taps[5];
    hashes[7] = (hashes[5] ^ taps[5]) + taps[6];
}

struct building {
    ARRAY_OF(struct sieve_group) groups;
    unsigned bucket;               /* of the last group: the one being filled */
    unsigned filled[SIEVE_PROBES]; /* its entries in each table */
};

/* The window that ordinary traffic is least likely to hold. */
static uint8_t rarest_window(const struct literal *literal, unsigned span)
{
    struct slice bytes = slice_of(literal->bytes, literal->length);
    struct rarity rarity;
    rarity_measure(&rarity, bytes);
    int best_worth = INT16_MIN;
    uint8_t best = 0;
    for (uint8_t at = 0; at + span <= bytes.length; at++) {
        const uint8_t *window = literal->bytes + at;
        int worth = rarity_of_part(&rarity, at, span);
        /* The scan skips the inside of runs of one byte. */
        if (worth > best_worth && memcmp(window, window + 1, span - 1) != 0) {
            best_worth = worth;
            best = at;
        }
    }
    return best;
}

/* Sets a literal's bits in the current bucket, or only says how many positions would survive. */
static double mark(struct building *building, const unsigned hashes[SIEVE_PROBES], unsigned covered,
                   bool really)
{
    struct sieve_group *group = &building->groups.items[building->groups.count - 1];
    uint8_t bit = (uint8_t)(1U << building->bucket);
    double survivors = 1;
    for (unsigned probe = 0; probe < SIEVE_PROBES; probe++) {
        uint8_t *table = group->tables[probe];
        bool any = narrow_coverage[probe] > covered; /* the hash reaches past the literal's end */
        unsigned filled = any ? 128 : building->filled[probe] + !(table[hashes[probe] % 128] & bit);
        survivors *= filled / 128.0;
        for (unsigned at = 0; really && at < (any ? 128 : 1); at++)
            table[(hashes[probe] + at) % 128] |= bit;
        building->filled[probe] = really ? filled : building->filled[probe];
    }
    return survivors;
}

static void next_bucket(struct building *building)
{
    memset(building->filled, 0, sizeof building->filled);
    building->bucket = building->groups.count ? (building->bucket + 1) % 8 : 0;
    if (!building->bucket)
        memset(ARRAY_PUSH(&building->groups), 0, sizeof(struct sieve_group));
}

static enum sieve_shape shape_of(const struct vbmi_sieve *sieve, size_t length)
{
    return sieve->count > MOST_FOR_ONE_PASS && length >= WIDE_SPAN ? SIEVE_WIDE : SIEVE_NARROW;
}

/* Buckets are filled by length, since one short literal blunts the later hashes of its bucket. */
static void fill_buckets(struct building *building, const struct vbmi_sieve *sieve,
                         enum sieve_shape shape, double limit)
{
    building->groups.count = 0;
    for (unsigned covered = 2; covered <= SIEVE_TAPS; covered++) {
        for (const struct sieve_entry *entry = sieve->entries;
             entry < sieve->entries + sieve->count; entry++) {
            if (MIN_OF(entry->length, SIEVE_TAPS) != covered ||
                shape_of(sieve, entry->length) != shape)
                continue;
            unsigned hashes[SIEVE_PROBES];
            hashes_of(entry->bytes + entry->window, shape, hashes);
            if (!building->groups.count || mark(building, hashes, covered, false) > limit)
                next_bucket(building);
            mark(building, hashes, covered, true);
        }
    }
}

static void fill_groups(struct building *building, struct vbmi_sieve *sieve, enum sieve_shape shape)
{
    double limit = most_survivors;
    fill_buckets(building, sieve, shape, limit);
    size_t groups = building->groups.count;
    /* A last group that is nearly empty is squeezed out; otherwise its spare buckets are used. */
    if (groups > 1 && building->bucket < 3) {
        fill_buckets(building, sieve, shape, 3 * limit);
        groups = building->groups.count;
    } else if (groups == 1 && building->bucket < 6) {
        fill_buckets(building, sieve, shape, limit / (building->bucket < 4 ? 16 : 4));
        if (building->groups.count > groups)
            fill_buckets(building, sieve, shape, limit);
    }
    sieve->group_counts[shape] = groups;
    sieve->groups[shape] = must_allocate_aligned(groups, sizeof(struct sieve_group));
    if (groups)
        memcpy(sieve->groups[shape], building->groups.items, groups * sizeof(struct sieve_group));
}

static struct sieve_entry entry_for(struct vbmi_sieve *sieve, const struct literal *literal,
                                    uint32_t number)
{
    struct sieve_entry entry = {.literal = number, .length = literal->length};
    memcpy(entry.bytes, literal->bytes, sizeof entry.bytes);
    for (unsigned i = 0; literal->nocase && i < literal->length; i++)
        entry.letters |= (uint32_t)(literal->bytes[i] >= 'a' && literal->bytes[i] <= 'z') << i;
    bool wide = shape_of(sieve, literal->length) == SIEVE_WIDE;
    unsigned width = wide ? SIEVE_WIDE_KEY : SIEVE_WIDE_KEY - 1;
    while (sieve_key_widths[width] > literal->length)
        width--;
    sieve->key_widths |= 1U << width;
    entry.window = rarest_window(literal, wide ? WIDE_SPAN : SIEVE_TAPS);
    uint8_t window[16] = {0};
    memcpy(window, entry.bytes + entry.window, sieve_key_widths[width]);
    entry.key = sieve_key(load_le64(window), load_le64(window + 8), sieve_key_widths[width]);
    return entry;
}

static int by_key(const void *a, const void *b)
{
    const struct sieve_entry *x = a, *y = b;
    return (x->key > y->key) - (x->key < y->key);
}

static void index_entries(struct vbmi_sieve *sieve)
{
    qsort(sieve->entries, sieve->count, sizeof *sieve->entries, by_key);
    size_t slots = 16;
    while (slots < 2 * sieve->count)
        slots *= 2;
    sieve->shift = 32 - (unsigned)__builtin_ctzll(slots);
    sieve->runs = must_allocate(slots + 1, sizeof *sieve->runs);
    sieve->known_keys = must_allocate(slots, sizeof *sieve->known_keys);
    for (size_t i = 0; i < sieve->count; i++) {
        uint32_t key = sieve->entries[i].key;
        sieve->runs[(key >> sieve->shift) + 1]++;
        sieve->known_keys[key >> sieve->shift] |= 1U << key % 32;
    }
    for (size_t slot = 1; slot <= slots; slot++)
        sieve->runs[slot] += sieve->runs[slot - 1];
}

struct sieve *vbmi_build(const struct literal *literals, size_t count)
{
    struct building *building = must_allocate(1, sizeof *building);
    struct vbmi_sieve *sieve = must_allocate(1, sizeof *sieve);
    for (size_t i = 0; i < count; i++)
        sieve->count += literals[i].length > 1;
    sieve->entries = must_allocate(sieve->count, sizeof *sieve->entries);
    for (uint32_t i = 0, entered = 0; i < count; i++)
        if (literals[i].length > 1)
            sieve->entries[entered++] = entry_for(sieve, &literals[i], i);
    index_entries(sieve);
    for (enum sieve_shape shape = 0; shape < SIEVE_SHAPES; shape++)
        fill_groups(building, sieve, shape);
    free(building->groups.items);
    free(building);
    if (sieve->group_counts[SIEVE_NARROW] + sieve->group_counts[SIEVE_WIDE] <= MOST_GROUPS)
        return &sieve->common;
    vbmi_free(&sieve->common);
    return NULL;
}

void vbmi_free(struct sieve *common)
{
    struct vbmi_sieve *sieve = (struct vbmi_sieve *)common;
    for (enum sieve_shape shape = 0; shape < SIEVE_SHAPES; shape++)
        free(sieve->groups[shape]);
    free(sieve->entries);
    free(sieve->known_keys);
    free(sieve->runs);
    free(sieve);
}

/* Deals the windows of a split sieve into the buckets of its nibble tables. */
#include <math.h>
#include <stdlib.h>

#include "split.h"

enum { BUCKETS = 8, MOST_GROUPS = 8 };

/* A group takes as long as this share of the positions would as survivors. */
static const float group_cost = 1.0F / 70;

/* For each hash, a bit for each value that passes. */
struct nibble_sets {
    uint16_t values[WIDE_NIBBLE_PROBES];
    uint8_t length; /* of a window */
};

/* The scalar twin of filter_lanes in split_vectors.h. */
static struct nibble_sets nibble_sets_for(const struct literal *literal, unsigned offset)
{
    static const uint8_t bytes_read[WIDE_NIBBLE_PROBES] = {1, 2, 2, 3, 3, 4, 4, 5, 1, 2};
    uint8_t bytes[WINDOW_LENGTH];
    for (unsigned i = 0; i < WINDOW_LENGTH; i++)
        bytes[i] = split_fold(literal->bytes[offset + i]);
    uint8_t two = split_average(bytes[0], bytes[1]), three = split_average(two, bytes[2]);
    const uint8_t hashes[WIDE_NIBBLE_PROBES] = {bytes[0],
                                                bytes[1],
                                                two,
                                                bytes[2],
                                                three,
                                                bytes[3],
                                                split_average(three, bytes[3]),
                                                bytes[4],
                                                bytes[0] >> 3,
                                                bytes[1] >> 3};
    struct nibble_sets needs = {.length = MIN_OF(literal->length, (uint8_t)WINDOW_LENGTH)};
    for (unsigned i = 0; i < WIDE_NIBBLE_PROBES; i++)
        needs.values[i] =
            (uint16_t)(bytes_read[i] > literal->length ? UINT16_MAX : 1U << hashes[i] % 16);
    return needs;
}

struct bucket {
    uint16_t values[WIDE_NIBBLE_PROBES];
    uint8_t sizes[WIDE_NIBBLE_PROBES];
    float survivors; /* the share of random positions */
};

static inline unsigned size_with(const struct bucket *bucket, const struct nibble_sets *needs,
                                 unsigned probe)
{
    return needs->values[probe] == UINT16_MAX
               ? 16
               : (unsigned)bucket->sizes[probe] + !(bucket->values[probe] & needs->values[probe]);
}

static inline float survivors_with(const struct bucket *bucket, const struct nibble_sets *needs,
                                   bool wide)
{
    int64_t product = 1;
#pragma GCC unroll 8
    for (unsigned i = 0; i < NIBBLE_PROBES; i++)
        product *= size_with(bucket, needs, i);
    /* The hashes of two bytes are far from independent, and the wide ones make up for that. */
    product *= wide ? size_with(bucket, needs, 8) * size_with(bucket, needs, 9) : 256;
    return (float)product * (wide ? 0x1p-38F : 0x1p-39F);
}

struct dealing {
    struct bucket buckets[MOST_GROUPS * BUCKETS];
    size_t groups;
    float cost;
};

/* Each window goes where it adds the fewest survivors. */
static struct dealing deal(const struct nibble_sets *windows, size_t count, size_t groups)
{
    struct dealing dealing = {.groups = groups, .cost = (float)groups * group_cost};
    for (const struct nibble_sets *needs = windows; needs < windows + count; needs++) {
        struct bucket *best = dealing.buckets;
        float least = INFINITY;
        for (struct bucket *bucket = best; bucket < dealing.buckets + groups * BUCKETS; bucket++) {
            float added = survivors_with(bucket, needs, groups > 1) - bucket->survivors;
            best = added < least ? bucket : best;
            least = MIN_OF(least, added);
        }
        best->survivors += least;
        dealing.cost += least;
        for (unsigned i = 0; i < WIDE_NIBBLE_PROBES; i++) {
            best->sizes[i] = (uint8_t)size_with(best, needs, i);
            best->values[i] |= needs->values[i];
        }
    }
    return dealing;
}

/* The shortest first, since they need buckets of their own the most. */
static int by_length(const void *a, const void *b)
{
    const struct nibble_sets *x = a, *y = b;
    return x->length != y->length ? x->length - y->length
                                  : memcmp(x->values, y->values, sizeof x->values);
}

static struct split_sieve *with_groups(struct split_sieve *sieve, const struct literal *literals)
{
    size_t count = sieve->windows.count;
    struct nibble_sets *windows = must_allocate(count, sizeof *windows);
    for (size_t i = 0; i < count; i++)
        windows[i] = nibble_sets_for(&literals[sieve->windows.entries[i].literal],
                                     sieve->windows.entries[i].offset);
    qsort(windows, count, sizeof *windows, by_length);
    struct dealing best = deal(windows, count, 1);
    for (size_t groups = 2; groups <= MOST_GROUPS && (float)groups * group_cost < best.cost;
         groups += (groups + 1) / 3) {
        struct dealing wider = deal(windows, count, groups);
        if (wider.cost >= best.cost)
            break;
        best = wider;
    }
    free(windows);
    sieve->group_count = best.groups;
    sieve = must_resize(sieve, 1, sizeof *sieve + best.groups * sizeof *sieve->groups);
    memset(sieve->groups, 0, best.groups * sizeof *sieve->groups);
    for (size_t at = 0; at < best.groups * BUCKETS; at++)
        for (unsigned i = 0; i < WIDE_NIBBLE_PROBES; i++)
            for (unsigned value = 0; value < 16; value++)
                sieve->groups[at / BUCKETS].tables[i][value] |=
                    (uint8_t)(((unsigned)best.buckets[at].values[i] >> value & 1U) << at % BUCKETS);
    return sieve;
}

struct sieve *split_build(const struct literal *literals, size_t count)
{
    struct split_sieve *sieve = split_build_without_groups(literals, count);
    if (sieve && sieve->windows.count)
        sieve = with_groups(sieve, literals);
    return sieve ? &sieve->common : NULL;
}

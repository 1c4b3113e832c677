#include "prefilter.h"

enum { FILTER_BITS = 4 }; /* the filter has 16 bits for each bucket, so it stays in the cache */

struct suffix {
    uint32_t hash, rule;
};

static inline uint32_t roll(uint32_t hash, uint8_t byte)
{
    return (hash + (byte | 0x20U)) * 0x9e3779b1U + 1;
}

static uint32_t hash_of(const struct literal *literal)
{
    uint32_t hash = 0;
    for (size_t i = literal->length; i > 0; i--)
        hash = roll(hash, literal->bytes[i - 1]);
    return hash;
}

void suffixes_build(struct suffixes *suffixes, struct arena *arena,
                    const struct fast_pattern *fast_patterns, struct rule_list list)
{
    size_t count = 0, buckets = 4;
    for (size_t i = 0; i < list.count; i++)
        count += fast_patterns[list.rules[i]].kind == FAST_PATTERN_SUFFIX;
    if (!count)
        return;
    while (buckets < count)
        buckets *= 2;
    unsigned shift = 32 - (unsigned)__builtin_ctzll(buckets);
    uint32_t *runs = arena_zeroed(arena, (buckets + 2) * sizeof *runs);
    uint64_t *filter = arena_zeroed(arena, (buckets << FILTER_BITS) / 8);
    struct suffix *entries = arena_take(arena, count * sizeof *entries);
    /* A counting sort: the first pass sizes the buckets, the second fills them. */
    for (unsigned pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < list.count; i++) {
            const struct fast_pattern *fast = &fast_patterns[list.rules[i]];
            if (fast->kind != FAST_PATTERN_SUFFIX)
                continue;
            uint32_t hash = hash_of(&fast->literal), bit = hash >> (shift - FILTER_BITS);
            filter[bit / 64] |= 1ULL << bit % 64;
            suffixes->lengths |= 1ULL << fast->literal.length;
            if (pass == 0)
                runs[(hash >> shift) + 2]++;
            else
                entries[runs[(hash >> shift) + 1]++] = (struct suffix){hash, list.rules[i]};
        }
        for (size_t bucket = 2; pass == 0 && bucket < buckets + 2; bucket++)
            runs[bucket] += runs[bucket - 1];
    }
    suffixes->entries = entries;
    suffixes->runs = runs;
    suffixes->filter = filter;
    suffixes->shift = shift;
}

void suffixes_find(const struct suffixes *suffixes, struct slice data, rule_array *found)
{
    uint32_t hash = 0;
    for (size_t length = 1; length <= data.length && suffixes->lengths >> length; length++) {
        hash = roll(hash, data.data[data.length - length]);
        uint32_t bit = hash >> (suffixes->shift - FILTER_BITS);
        if (LIKELY(!(suffixes->lengths >> length & suffixes->filter[bit / 64] >> bit % 64 & 1)))
            continue;
        const uint32_t *run = &suffixes->runs[hash >> suffixes->shift];
        for (uint32_t i = run[0]; i < run[1]; i++)
            if (suffixes->entries[i].hash == hash)
                *ARRAY_PUSH(found) = suffixes->entries[i].rule;
    }
}

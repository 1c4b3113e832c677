#include <stdlib.h>

#include "prefilter.h"

struct anchor_place {
    uint64_t first_bytes[4];
    uint16_t offset;
    uint32_t first_run[4]; /* of each word of `first_bytes` */
};

struct anchor {
    uint64_t bytes, mask;
    uint32_t rule;
    uint32_t key : 24; /* the key byte's offset, then that byte */
    uint32_t back : 8; /* how far before it the literal starts */
};

typedef ARRAY_OF(struct anchor) anchor_array;

static void add_entries(anchor_array *entries, const struct fast_pattern *fast, uint32_t rule)
{
    struct anchor anchor = {.rule = rule};
    for (unsigned i = 0; i < fast->literal.length; i++) {
        uint8_t byte = fast->literal.bytes[i];
        uint64_t mask = fast->literal.nocase && byte >= 'a' && byte <= 'z' ? 0xdf : 0xff;
        anchor.mask |= mask << 8 * i;
        anchor.bytes |= (byte & mask) << 8 * i;
    }
    /* Many literals, and much traffic, begin with zeros. */
    unsigned back = 0;
    while (back + 1U < fast->literal.length && !fast->literal.bytes[back])
        back++;
    anchor.back = back & 0xff;
    for (uint32_t offset = fast->first + back; offset <= fast->last + back; offset++) {
        anchor.key = (offset << 8 | (uint8_t)(anchor.bytes >> 8 * back)) & 0xffffff;
        *ARRAY_PUSH(entries) = anchor;
        anchor.key |= 0x20;
        if (!(anchor.mask >> 8 * back & 0x20))
            *ARRAY_PUSH(entries) = anchor;
    }
}

static int by_key(const void *a, const void *b)
{
    const struct anchor *x = a, *y = b;
    return (x->key > y->key) - (x->key < y->key);
}

void anchors_build(struct anchors *anchors, struct arena *arena,
                   const struct fast_pattern *fast_patterns, struct rule_list list)
{
    anchor_array entries = {0};
    for (size_t i = 0; i < list.count; i++)
        if (fast_patterns[list.rules[i]].kind == FAST_PATTERN_ANCHORED)
            add_entries(&entries, &fast_patterns[list.rules[i]], list.rules[i]);
    if (!entries.count)
        return;
    qsort(entries.items, entries.count, sizeof *entries.items, by_key);

    ARRAY_OF(struct anchor_place) places = {0};
    rule_array runs = {0};
    struct anchor_place *place = NULL;
    for (uint32_t i = 0; i < entries.count; i++) {
        uint32_t key = entries.items[i].key, word = (key & 0xff) / 64;
        if (i && key == entries.items[i - 1].key)
            continue;
        if (!place || place->offset != key >> 8) {
            place = ARRAY_PUSH(&places);
            *place = (struct anchor_place){.offset = (uint16_t)(key >> 8)};
        }
        if (!place->first_bytes[word])
            place->first_run[word] = (uint32_t)runs.count;
        place->first_bytes[word] |= 1ULL << key % 64;
        *ARRAY_PUSH(&runs) = i;
    }
    *ARRAY_PUSH(&runs) = (uint32_t)entries.count;
    *anchors = (struct anchors){
        .places = arena_copy(arena, places.items, places.count * sizeof *places.items),
        .runs = rule_list_keep(arena, &runs).rules,
        .entries = arena_copy(arena, entries.items, entries.count * sizeof *entries.items),
        .count = places.count,
    };
    free(runs.items);
    free(places.items);
    free(entries.items);
}

static uint64_t load_up_to_eight(struct slice bytes)
{
    if (LIKELY(bytes.length >= ANCHOR_BYTES))
        return load_le64(bytes.data);
    uint64_t loaded = 0;
    for (size_t i = 0; i < bytes.length; i++)
        loaded |= (uint64_t)bytes.data[i] << 8 * i;
    return loaded;
}

void anchors_find(const struct anchors *anchors, struct slice data, size_t origin,
                  rule_array *found)
{
    if (!anchors->count)
        return;
    const struct anchor_place *place = anchors->places, *end = place + anchors->count;
    while (place < end && place->offset < origin)
        place++;
    for (; place < end && place->offset - origin < data.length; place++) {
        size_t at = place->offset - origin;
        uint8_t byte = data.data[at];
        uint64_t word = place->first_bytes[byte / 64], bit = 1ULL << byte % 64;
        if (LIKELY(!(word & bit)))
            continue;
        const uint32_t *run =
            anchors->runs + place->first_run[byte / 64] + __builtin_popcountll(word & (bit - 1));
        for (const struct anchor *entry = anchors->entries + run[0];
             entry < anchors->entries + run[1]; entry++)
            if (entry->back <= at && (load_up_to_eight(slice_from(data, at - entry->back)) &
                                      entry->mask) == entry->bytes)
                *ARRAY_PUSH(found) = entry->rule;
    }
}

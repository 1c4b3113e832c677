/*
 * Literals at known offsets. Each is keyed by its offset and by one, two or four of its bytes. A
 * buffer is probed at each such place, and a small filter of the keys turns nearly all probes away
 * with a branch that is easy to predict.
 */
#include <stdlib.h>

#include "prefilter.h"

enum { LEAST_BUCKET_BITS = 4, MOST_BUCKET_BITS = 22 };

typedef ARRAY_OF(struct anchor) anchor_array;

static struct anchor_place place_of(const struct anchor *anchor)
{
    return (struct anchor_place){anchor->offset, anchor_key_mask(anchor->key_length)};
}

static uint64_t hash_of(const struct anchor *anchor)
{
    return hash_at(place_of(anchor), (uint32_t)(anchor->bytes >> 8 * anchor->back));
}

static void add_entries(anchor_array *entries, const struct fast_pattern *fast, uint32_t rule)
{
    const struct literal *literal = &fast->literal;
    struct anchor anchor = {.rule = rule,
                            .key_length = literal->length >= KEY_BYTES ? KEY_BYTES
                                          : literal->length > 1        ? 2
                                                                       : 1};
    for (unsigned i = 0; i < literal->length; i++) {
        uint8_t byte = literal->bytes[i];
        uint64_t mask = literal->nocase && byte >= 'a' && byte <= 'z' ? 0xdf : 0xff;
        anchor.mask |= mask << 8 * i;
        anchor.bytes |= (byte & mask) << 8 * i;
    }
    /* Many literals, and much traffic, begin with zeros. */
    while (anchor.back + anchor.key_length < literal->length &&
           !literal->bytes[anchor.back + anchor.key_length / 2] && !literal->bytes[anchor.back])
        anchor.back++;
    for (uint32_t start = fast->first; start <= fast->last; start++) {
        anchor.offset = (uint16_t)(start + anchor.back);
        *ARRAY_PUSH(entries) = anchor;
    }
}

static int by_place(const void *a, const void *b)
{
    const struct anchor *x = a, *y = b;
    return x->offset != y->offset ? x->offset - y->offset : x->key_length - y->key_length;
}

static void list_places(struct anchors *anchors, struct arena *arena, anchor_array *entries)
{
    ARRAY_OF(struct anchor_place) places = {0};
    qsort(entries->items, entries->count, sizeof *entries->items, by_place);
    for (size_t i = 0; i < entries->count; i++)
        if (!i || by_place(&entries->items[i - 1], &entries->items[i]))
            *ARRAY_PUSH(&places) = place_of(&entries->items[i]);
    anchors->places = arena_copy(arena, places.items, places.count * sizeof *places.items);
    anchors->count = places.count;
    free(places.items);
}

static void fill_buckets(struct anchors *anchors, struct arena *arena, const anchor_array *entries)
{
    unsigned bits = LEAST_BUCKET_BITS;
    while (entries->count >> bits > 1 && bits < MOST_BUCKET_BITS)
        bits++;
    size_t buckets = (size_t)1 << bits;
    uint32_t *filter = arena_zeroed(arena, buckets * sizeof *filter);
    uint32_t *runs = arena_zeroed(arena, (buckets + 1) * sizeof *runs);
    struct anchor *sorted = arena_take(arena, entries->count * sizeof *sorted);
    anchors->shift = 64 - bits;
    for (size_t i = 0; i < entries->count; i++) {
        uint64_t hash = hash_of(&entries->items[i]);
        filter[hash >> anchors->shift] |= marks_of(hash);
        runs[hash >> anchors->shift]++;
    }
    for (size_t bucket = 1; bucket <= buckets; bucket++)
        runs[bucket] += runs[bucket - 1];
    for (size_t i = 0; i < entries->count; i++)
        sorted[--runs[hash_of(&entries->items[i]) >> anchors->shift]] = entries->items[i];
    anchors->filter = filter;
    anchors->runs = runs;
    anchors->entries = sorted;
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
    list_places(anchors, arena, &entries);
    fill_buckets(anchors, arena, &entries);
    free(entries.items);
}

static inline uint64_t load_up_to_eight(struct slice bytes)
{
    if (LIKELY(bytes.length >= ANCHOR_BYTES))
        return load_le64(bytes.data);
    uint64_t loaded = 0;
    for (size_t i = 0; i < bytes.length; i++)
        loaded |= (uint64_t)bytes.data[i] << 8 * i;
    return loaded;
}

static inline bool may_be_filed(const uint32_t *filter, unsigned shift, uint64_t hash)
{
    return !(marks_of(hash) & ~filter[hash >> shift]);
}

__attribute__((noinline)) static void search_place(const struct anchors *anchors,
                                                   struct anchor_place place, struct slice data,
                                                   size_t at, rule_array *found)
{
    uint64_t hash = hash_at(place, (uint32_t)load_up_to_eight(slice_from(data, at)));
    if (!may_be_filed(anchors->filter, anchors->shift, hash))
        return;
    uint64_t bucket = hash >> anchors->shift;
    for (const struct anchor *entry = anchors->entries + anchors->runs[bucket];
         entry < anchors->entries + anchors->runs[bucket + 1]; entry++)
        if (entry->offset == place.offset && entry->back <= at &&
            (load_up_to_eight(slice_from(data, at - entry->back)) & entry->mask) == entry->bytes &&
            place_of(entry).mask == place.mask)
            *ARRAY_PUSH(found) = entry->rule;
}

void anchors_find(const struct anchors *anchors, struct slice data, size_t origin,
                  rule_array *found)
{
    if (!anchors->count || anchors->places[anchors->count - 1].offset < origin)
        return;
    const struct anchor_place *place = anchors->places, *end = place + anchors->count;
    const uint32_t *filter = anchors->filter;
    unsigned shift = anchors->shift;
    while (place->offset < origin)
        place++;
    for (; place < end; place++) {
        /* This loop turns nearly all places away. It has no call, so it fits in registers. */
        size_t at = place->offset - origin;
        while (at + KEY_BYTES <= data.length &&
               !may_be_filed(filter, shift, hash_at(*place, load_le32(data.data + at)))) {
            if (++place == end)
                return;
            at = place->offset - origin;
        }
        if (at >= data.length)
            return;
        search_place(anchors, *place, data, at, found);
    }
}

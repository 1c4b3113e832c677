/*
 * What each stage reads, played through a cache that keeps the objects last used. The matcher's
 * tables, the parsers' state, events and code are not followed, so their misses count as the
 * processor's time.
 */
#include <math.h>
#include <stdlib.h>

#include "memory.h"

/* Round figures, in bytes. */
enum {
    HEADER_BYTES = CACHE_LINE,
    STEERED_BYTES = 2 * CACHE_LINE, /* a flow's slot in the table, and its shard's line */
    TRACKED_BYTES = CACHE_LINE,
    SESSION_BYTES = 4 * CACHE_LINE,
};

/* An object is one of a kind for each place in a batch, for each flow, or for each rule part. */
enum kind { ITEM, HEADER, PAYLOAD, STEERED, TRACKED, SESSION, RULE_PART, KINDS };

/* In a ring by last use, while it is in the cache. */
struct object {
    struct object *newer, *older;
    uint32_t bytes;
};

struct cache {
    struct traffic_map *map;
    struct object *objects[KINDS], ring;
    double held;
};

static void evict(struct cache *cache, struct object *object)
{
    if (!object->newer)
        return;
    object->newer->older = object->older;
    object->older->newer = object->newer;
    cache->held -= object->bytes;
    *object = (struct object){0};
}

static void touch(struct cache *cache, enum kind kind, size_t index, uint32_t bytes,
                  enum phase phase, struct traffic *traffic)
{
    struct traffic_map *map = cache->map;
    struct object *object = &cache->objects[kind][index], *ring = &cache->ring;
    if (!bytes)
        return;
    if (!object->newer || bytes > map->cache_size) {
        double unit = fmin(map->burst, CACHE_LINE);
        double waits = ceil(bytes / map->burst), moved = ceil(bytes / unit) * unit;
        traffic->waits += (float)waits;
        traffic->bytes += (float)moved;
        map->waits[phase] += waits;
        map->bytes[phase] += moved;
    }
    bytes = MAX_OF(bytes, object->bytes);
    evict(cache, object);
    *object = (struct object){ring, ring->older, bytes};
    ring->older = ring->older->newer = object;
    cache->held += bytes;
    while (cache->held > map->cache_size)
        evict(cache, ring->newer);
}

static void produce(struct cache *cache, const struct recorded_item *items, size_t count,
                    struct traffic traffic[PHASES])
{
    for (size_t at = 0; at < count; at++) {
        evict(cache, &cache->objects[HEADER][at]); /* each frame is new */
        evict(cache, &cache->objects[PAYLOAD][at]);
        touch(cache, HEADER, at, items[at].marks & ITEM_NO_PACKET ? 0 : HEADER_BYTES,
              PHASE_CLASSIFY, &traffic[PHASE_CLASSIFY]);
        touch(cache, ITEM, at, sizeof(struct item), PHASE_CLASSIFY, &traffic[PHASE_CLASSIFY]);
    }
    for (size_t at = 0; at < count; at++) {
        touch(cache, ITEM, at, sizeof(struct item), PHASE_STEER, &traffic[PHASE_STEER]);
        touch(cache, STEERED, items[at].flow, items[at].flow == NO_FLOW ? 0 : STEERED_BYTES,
              PHASE_STEER, &traffic[PHASE_STEER]);
    }
}

/* `test` is the first of the item's, and the one after its last is returned. */
static size_t work(struct cache *cache, const struct recording *recording, size_t index, size_t at,
                   size_t test)
{
    const struct recorded_item *item = &recording->items.items[index];
    struct traffic *traffic = cache->map->items[index];
    uint32_t tracked = item->flow == NO_FLOW ? 0 : TRACKED_BYTES;
    touch(cache, ITEM, at, sizeof(struct item), PHASE_TRACK, traffic);
    touch(cache, HEADER, at, item->marks & ITEM_NO_PACKET ? 0 : HEADER_BYTES, PHASE_TRACK, traffic);
    touch(cache, TRACKED, item->flow, tracked, PHASE_TRACK, traffic);
    touch(cache, SESSION, item->flow, tracked && item->payload ? SESSION_BYTES : 0, PHASE_TRACK,
          traffic);
    touch(cache, PAYLOAD, at, item->bytes ? item->payload : 0, PHASE_TRACK, traffic);
    touch(cache, PAYLOAD, at, item->bytes, PHASE_MATCH, &traffic[PHASE_MATCH - PHASE_TRACK]);
    for (; test < recording->tests.count && recording->tests.items[test].item == index; test++) {
        const struct recorded_test *one = &recording->tests.items[test];
        enum phase phase = one->is_search ? PHASE_REGEX : PHASE_VERIFY;
        touch(cache, RULE_PART, one->part, one->part_bytes, phase, &traffic[phase - PHASE_TRACK]);
        touch(cache, PAYLOAD, at, one->searched, phase, &traffic[phase - PHASE_TRACK]);
    }
    touch(cache, TRACKED, item->flow, item->jobs ? tracked : 0, PHASE_COMMIT,
          &traffic[PHASE_COMMIT - PHASE_TRACK]);
    return test;
}

void traffic_map_make(struct traffic_map *map, const struct recording *recording, double cache_size,
                      double burst)
{
    if (map->items && map->cache_size == cache_size && map->burst == burst)
        return;
    traffic_map_free(map);
    *map = (struct traffic_map){
        .cache_size = cache_size,
        .burst = burst,
        .items = must_allocate(recording->items.count + 1, sizeof *map->items),
        .batches = must_allocate(recording->batches.count + 1, sizeof *map->batches),
    };
    struct cache cache = {.map = map};
    cache.ring.newer = cache.ring.older = &cache.ring;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        size_t count = kind == RULE_PART ? recording->rule_parts
                       : kind < STEERED  ? recording_largest_batch(recording)
                                         : recording->flows.count;
        cache.objects[kind] = must_allocate(count + 1, sizeof(struct object));
    }
    for (size_t i = 0, test = 0; i < recording->batches.count; i++) {
        const struct recorded_batch *batch = &recording->batches.items[i];
        if (batch->count)
            produce(&cache, &recording->items.items[batch->first], batch->count, map->batches[i]);
        for (size_t at = 0; at < batch->count; at++)
            test = work(&cache, recording, batch->first + at, at, test);
    }
    for (enum kind kind = 0; kind < KINDS; kind++)
        free(cache.objects[kind]);
}

void traffic_map_free(struct traffic_map *map)
{
    free(map->items);
    free(map->batches);
}

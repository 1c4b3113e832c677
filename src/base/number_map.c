#include "sounder/number_map.h"

#include <stdlib.h>

#include "sounder/hash.h"

enum { FIRST_CAPACITY = 64 };

struct number_map number_map_of(size_t record_size)
{
    return (struct number_map){.words = 1 + (record_size + 7) / 8, .seed = hash_random_seed()};
}

void number_map_free(struct number_map *map)
{
    free(map->slots);
    *map = (struct number_map){.words = map->words, .seed = map->seed};
}

static size_t home_of(const struct number_map *map, uint64_t key)
{
    return hash_mix(key ^ map->seed, 0x9e3779b97f4a7c15U) & (map->capacity - 1);
}

static uint64_t *slot_at(const struct number_map *map, size_t place)
{
    return map->slots + place * map->words;
}

/* The key's place, or the free one where it would go. */
static size_t place_of(const struct number_map *map, uint64_t key)
{
    size_t place = home_of(map, key);
    while (*slot_at(map, place) && *slot_at(map, place) != key)
        place = (place + 1) & (map->capacity - 1);
    return place;
}

void *number_map_find(const struct number_map *map, uint64_t key)
{
    uint64_t *slot = map->count ? slot_at(map, place_of(map, key)) : NULL;
    return slot && *slot ? slot + 1 : NULL;
}

static void grow(struct number_map *map)
{
    struct number_map old = *map;
    map->capacity = MAX_OF(2 * old.capacity, FIRST_CAPACITY);
    map->slots = must_allocate(map->capacity, map->words * sizeof *map->slots);
    for (size_t place = 0; place < old.capacity; place++) {
        const uint64_t *slot = slot_at(&old, place);
        if (*slot)
            memcpy(slot_at(map, place_of(map, *slot)), slot, map->words * sizeof *slot);
    }
    free(old.slots);
}

void *number_map_claim(struct number_map *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    uint64_t *slot = slot_at(map, place_of(map, key));
    map->count += !*slot;
    *slot = key;
    return slot + 1;
}

/* Later keys of the same run move up, so that no mark of the removal stays. */
void number_map_remove(struct number_map *map, uint64_t key)
{
    if (!number_map_find(map, key))
        return;
    size_t mask = map->capacity - 1, gap = place_of(map, key);
    for (size_t at = (gap + 1) & mask; *slot_at(map, at); at = (at + 1) & mask) {
        if (((at - home_of(map, *slot_at(map, at))) & mask) >= ((at - gap) & mask)) {
            memcpy(slot_at(map, gap), slot_at(map, at), map->words * sizeof key);
            gap = at;
        }
    }
    memset(slot_at(map, gap), 0, map->words * sizeof key);
    map->count--;
}

void number_map_clear(struct number_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * map->words * sizeof *map->slots);
    map->count = 0;
}

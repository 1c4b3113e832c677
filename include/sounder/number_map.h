/* A map from 64-bit numbers other than 0 to records of one size. An attacker may choose the keys.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct number_map {
    uint64_t *slots; /* each is a key, or 0, and then its record */
    size_t words;    /* of a slot */
    size_t count, capacity;
    uint64_t seed;
};

struct number_map number_map_of(size_t record_size);
void number_map_free(struct number_map *map);
/* A record stays where it is until the next claim or removal. NULL if the key is absent. */
void *number_map_find(const struct number_map *map, uint64_t key);
/* Adds a zeroed record if the key is absent. */
void *number_map_claim(struct number_map *map, uint64_t key);
void number_map_remove(struct number_map *map, uint64_t key);
void number_map_clear(struct number_map *map);

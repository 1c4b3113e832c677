#include "state_table.h"

#include <stdlib.h>

#include "sounder/capture.h"
#include "sounder/hash.h"

enum { LEAST_CAPACITY = 16, SWEEP_SECONDS = 60 };

/* The key's entry, or the free one where it belongs. */
static struct state_entry *place_of(const struct state_table *table, const struct state_key *key)
{
    size_t at = hash_bytes(slice_of(key, sizeof *key), table->seed);
    for (;; at++) {
        struct state_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (entry->key.kind == STATE_FREE || memcmp(&entry->key, key, sizeof *key) == 0)
            return entry;
    }
}

static bool is_full(const struct state_table *table)
{
    return table->used >= table->capacity / 4 * 3;
}

static bool may_double(const struct state_table *table, size_t capacity)
{
    return 2 * capacity * sizeof *table->entries + table->lent <= table->budget->limit;
}

/* Moves the live entries to a table that they fill by half at most, if the cap allows one. */
static void sweep(struct state_table *table, uint64_t now)
{
    struct state_table old = *table;
    size_t live = 0, capacity = LEAST_CAPACITY;
    for (size_t i = 0; i < old.capacity; i++)
        live += now < old.entries[i].expiry;
    while (capacity < 2 * live && (capacity < old.capacity || may_double(table, capacity)))
        capacity *= 2;
    table->refusals = 0;
    table->swept_at = now;
    bool gains = live < old.used || capacity > old.capacity;
    struct state_entry *entries = gains ? calloc(capacity, sizeof *entries) : NULL;
    if (!entries)
        return;
    table->entries = entries;
    table->capacity = capacity;
    table->budget->used = capacity * sizeof *entries + table->lent;
    table->used = live;
    for (size_t i = 0; i < old.capacity; i++)
        if (now < old.entries[i].expiry)
            *place_of(table, &old.entries[i].key) = old.entries[i];
    counter_add(table->counters, COUNTER_HOST_EXPIRED, old.used - live);
    free(old.entries);
}

/* At the memory cap a sweep may free little, so one runs only after many refusals or some time. */
static bool may_sweep(const struct state_table *table, uint64_t now)
{
    return may_double(table, table->capacity) || table->refusals >= table->capacity / 8 ||
           (now > table->swept_at && now - table->swept_at > SWEEP_SECONDS * NANOSECONDS);
}

struct state_entry *state_table_find(const struct state_table *table, const struct state_key *key,
                                     uint64_t now)
{
    struct state_entry *entry = table->capacity ? place_of(table, key) : NULL;
    return entry && now < entry->expiry ? entry : NULL;
}

struct state_entry *state_table_claim(struct state_table *table, const struct state_key *key,
                                      uint64_t now)
{
    struct state_entry *entry = table->capacity ? place_of(table, key) : NULL;
    if (entry && now < entry->expiry)
        return entry;
    if (!entry || entry->key.kind == STATE_FREE) {
        if (is_full(table) && may_sweep(table, now))
            sweep(table, now);
        if (is_full(table)) {
            table->refusals++;
            counter_bump(table->counters, COUNTER_HOST_MEMCAP);
            return NULL;
        }
        entry = place_of(table, key);
        table->used++;
    }
    memset(entry, 0, sizeof *entry);
    entry->key = *key;
    return entry;
}

uint64_t state_table_spare(const struct state_table *table)
{
    uint64_t limit = table->budget->limit;
    return limit - MIN_OF(limit, table->capacity * sizeof *table->entries);
}

void state_table_lend(struct state_table *table, uint64_t bytes)
{
    table->lent = bytes;
    table->budget->used = table->capacity * sizeof *table->entries + bytes;
}

void state_table_free(struct state_table *table)
{
    free(table->entries);
}

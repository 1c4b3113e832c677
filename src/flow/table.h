/*
 * Flows lie in one reserved array, the store, and never move. Each shard has a table: an
 * open-addressed index that finds its flows. The hash is keyed, so flows cannot be chosen to
 * collide.
 */
#pragma once

#include <pthread.h>

#include "sounder/flow.h"
#include "sounder/hash.h"

struct flow_slot {
    uint32_t hash;
    uint32_t flow; /* an index into the array, whose first place is unused; 0 if empty */
};

struct flow_store {
    /* Fixed once it is made. */
    struct flow *flows;
    uint32_t reserved, first_limit;
    unsigned tables;
    uint64_t seeds[6];

    /* Written by flow_store_limit. */
    _Atomic uint32_t limit;
    _Atomic uint64_t memory_cap;

    _Alignas(CACHE_LINE) _Atomic uint32_t count; /* in all tables, as of their last batches */

    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* taken once for many places */
    ARRAY_OF(uint32_t) spare;                  /* places that tables gave back */
    _Atomic uint32_t used;                     /* written under the lock */
    _Atomic uint32_t resident;                 /* the places before it were faulted in */
};

enum { PLACE_BITS = 28, FRESH_PLACES = 256 };
/* With its part of the index and of the expiry queues. */
enum { BYTES_PER_FLOW = sizeof(struct flow) + 32 };

struct flow_table {
    struct flow_slot *slots;
    struct flow *flows; /* the store's */
    uint32_t mask;
    uint32_t count, limit;
    uint32_t next_fresh, fresh_count;
    struct flow_store *store;
    /* A ring of the places of removed flows, which wait until no batch refers to them. */
    struct {
        struct removal {
            uint32_t flow, batch; /* the low half of its number */
        } * items;
        size_t head, tail, capacity;
    } removed;
    uint32_t fresh[FRESH_PLACES]; /* taken from the store */
};

bool flow_store_init(struct flow_store *store, uint64_t memory_cap, unsigned tables,
                     struct error *error);
/* While it is unused: lets the limit be raised this far later, if the kernel agrees. */
void flow_store_reserve(struct flow_store *store, uint64_t memory_cap);
void flow_store_destroy(struct flow_store *store);
/* Any thread. False if that is more flows than the store was made for. */
bool flow_store_limit(struct flow_store *store, uint64_t memory_cap);
/* Any thread. Faults in the next places of a growing store, so that no shard has to wait for it. */
void flow_store_look_ahead(struct flow_store *store);

bool flow_table_init(struct flow_table *table, struct flow_store *store, struct error *error);
void flow_table_destroy(struct flow_table *table);
/*
 * A flow with only its key set, or NULL if the store has no place. `retired` says which removed
 * ones can be used again.
 */
struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, uint32_t hash,
                            uint64_t retired);
/* Its memory stays valid until `batch` retires. */
void flow_table_remove(struct flow_table *table, struct flow *flow, uint64_t batch);
/* Gives the store the places that the table has in excess, for other tables to use. */
void flow_table_return_places(struct flow_table *table, uint64_t retired);

static inline uint32_t flow_hash(const struct flow_store *store, const struct flow_key *key)
{
    const uint64_t *seeds = store->seeds;
    uint64_t rest = 0;
    memcpy(&rest, (const uint8_t *)key + offsetof(struct flow_key, ports), sizeof rest);
    uint64_t mixed = hash_mix(key->addresses[0].low ^ seeds[0], key->addresses[1].low ^ seeds[1]) +
                     hash_mix(key->addresses[0].high ^ seeds[2], key->addresses[1].high ^ seeds[3]);
    return (uint32_t)hash_mix(mixed ^ key->tenant ^ seeds[4], rest ^ seeds[5]);
}

/* The first slot from `at` on that is empty or has this hash. */
static inline uint32_t flow_table_probe(const struct flow_table *table, uint32_t at, uint32_t hash)
{
    at &= table->mask;
    while (table->slots[at].flow && table->slots[at].hash != hash)
        at = (at + 1) & table->mask;
    return at;
}

enum { GUESSED_SLOTS = 3 };

/* The slots of a guess can lie in two cache lines. */
static inline void flow_table_prefetch(const struct flow_table *table, uint32_t hash)
{
    __builtin_prefetch(&table->slots[hash & table->mask]);
    __builtin_prefetch(&table->slots[(hash + GUESSED_SLOTS - 1) & table->mask]);
}

/* The flow that this hash most likely belongs to, or 0: found without a branch. */
static inline uint32_t flow_table_guess(const struct flow_table *table, uint32_t hash)
{
    uint32_t guess = 0;
    for (uint32_t step = GUESSED_SLOTS; step--;) {
        struct flow_slot slot = table->slots[(hash + step) & table->mask];
        uint32_t same = -(uint32_t)((slot.hash == hash) & (slot.flow != 0));
        guess = (guess & ~same) | (slot.flow & same);
    }
    return guess;
}

static inline struct flow *flow_table_find(const struct flow_table *table,
                                           const struct flow_key *key, uint32_t hash)
{
    for (uint32_t at = flow_table_probe(table, hash, hash); table->slots[at].flow;
         at = flow_table_probe(table, at + 1, hash)) {
        struct flow *flow = &table->flows[table->slots[at].flow];
        if (LIKELY(memcmp(&flow->key, key, sizeof *key) == 0))
            return flow;
    }
    return NULL;
}

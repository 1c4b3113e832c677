/*
 * The flow table: flows lie in one reserved array and never move, and an open-addressed index
 * finds them. The hash is keyed, so flows cannot be chosen to collide.
 */
#pragma once

#include "sounder/flow.h"
#include "sounder/hash.h"

struct flow_slot {
    uint32_t hash;
    uint32_t flow; /* an index into the array, whose first place is unused; 0 if empty */
};

/* A first-in, first-out list of flows, each with a time or a batch number. */
struct flow_queue {
    struct flow_ticket {
        uint32_t flow, due;
    } * tickets;
    size_t head, tail, capacity;
};

struct flow_table {
    struct flow_slot *slots;
    uint32_t mask;
    uint32_t count, limit;
    struct flow *flows;
    uint32_t used, reserved;
    struct flow_queue removed; /* wait here until no batch refers to them */
    uint64_t seeds[6];
};

bool flow_table_init(struct flow_table *table, uint64_t memory_cap, struct error *error);
void flow_table_destroy(struct flow_table *table);
/* A flow with only its key set. `retired` says which removed ones can be used again. */
struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, uint32_t hash,
                            uint64_t retired);
/* Its memory stays valid until `batch` retires. */
void flow_table_remove(struct flow_table *table, struct flow *flow, uint64_t batch);

void flow_queue_push(struct flow_queue *queue, uint32_t flow, uint32_t due);

/* The ticket `ahead` places from the front, or NULL. */
static inline const struct flow_ticket *flow_queue_peek(const struct flow_queue *queue,
                                                        size_t ahead)
{
    size_t at = queue->head + ahead;
    return at < queue->tail ? &queue->tickets[at & (queue->capacity - 1)] : NULL;
}

static inline uint32_t flow_queue_pop(struct flow_queue *queue)
{
    INVARIANT(queue->tickets && queue->head < queue->tail);
    return queue->tickets[queue->head++ & (queue->capacity - 1)].flow;
}

static inline uint32_t flow_table_hash(const struct flow_table *table, const struct flow_key *key)
{
    const uint64_t *seeds = table->seeds;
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

/* The flow that this hash most likely belongs to, or 0: found without a branch. */
static inline uint32_t flow_table_guess(const struct flow_table *table, uint32_t hash)
{
    uint32_t guess = 0;
    for (uint32_t step = 3; step--;) {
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

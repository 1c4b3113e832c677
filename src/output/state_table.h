/*
 * The table behind thresholds, host bits and tags. An entry past its time counts as
 * absent, and is cleared away when the table fills, so what is remembered never depends on the
 * hash's seed.
 */
#pragma once

#include "sounder/address.h"
#include "sounder/counters.h"
#include "sounder/pool.h"

enum state_kind {
    STATE_FREE,
    STATE_THRESHOLD,
    STATE_FILTER,
    STATE_RATE,
    STATE_BIT,
    STATE_TAG,
    STATE_DATAGRAM
};

/* Without padding, so that keys compare as bytes. */
struct state_key {
    struct address addresses[2];
    uint64_t flow;
    uint64_t owner; /* a rule's gid and sid, or the name of a bit */
    uint16_t kind, ip_version;
    uint32_t track;
};

struct state_entry {
    struct state_key key;
    uint64_t expiry; /* the first time at which it is gone */
    union {
        struct {
            uint64_t count, next_alert;
        } threshold;
        struct {
            uint64_t until, flow_id;
            uint32_t packets, bytes; /* left */
        } tag;
        struct {
            uint64_t count, period_end, changed_until;
        } rate;
    };
};

/* Start it with the first three members set, and the rest zeroed. */
struct state_table {
    uint64_t seed;
    struct budget *budget;
    struct counters *counters;
    struct state_entry *entries;
    size_t capacity, used;
    uint64_t lent;     /* of the budget, to datasets */
    size_t refusals;   /* since the last sweep */
    uint64_t swept_at; /* packet time */
};

/* NULL if it is absent or expired. */
struct state_entry *state_table_find(const struct state_table *table, const struct state_key *key,
                                     uint64_t now);
/* A new entry is zeroed, but for its key. NULL at the memory cap, which is counted. */
struct state_entry *state_table_claim(struct state_table *table, const struct state_key *key,
                                      uint64_t now);
/* How much of the budget datasets may have in all, and how much they have. */
uint64_t state_table_spare(const struct state_table *table);
void state_table_lend(struct state_table *table, uint64_t bytes);
void state_table_free(struct state_table *table);

/*
 * Host pairs that have negotiated a later flow. The first data of their new flows must be
 * tracked after what their control flows have sent. So steering looks for the few commands that
 * negotiate, and notes where those flows' packets went. A false yes changes no result. Each entry,
 * and each word of `any`, belongs to one shard.
 */
#pragma once

#include "lifetime.h"
#include "sounder/announcer.h"
#include "sounder/hash.h"

struct control_pair {
    /* The last control packet's place, and the last batch with one on any other worker. */
    uint64_t batch, other_batch;
    uint32_t until; /* seconds */
    uint8_t worker;
    bool has_other;
};

enum { CONTROL_PAIRS = 4096 };

struct control_pairs {
    uint64_t
        any[CONTROL_PAIRS / 64]; /* a bit for each that was ever used, which stays in the cache */
    struct control_pair pairs[CONTROL_PAIRS]; /* by a fixed hash */
};

enum { CONTROL_PAIR_SECONDS = 600 };

static inline size_t control_pair_index(const struct flow_key *key)
{
    const struct address *ends = key->addresses;
    uint64_t mixed = hash_mix(ends[0].low ^ ends[0].high ^ key->tenant ^ 0x9e3779b97f4a7c15U,
                              ends[1].low ^ ends[1].high ^ 0xd1b54a32d192ed03U);
    return mixed % CONTROL_PAIRS;
}

static inline struct control_pair *control_pairs_find(struct control_pairs *pairs,
                                                      const struct flow_key *key, uint32_t now)
{
    size_t index = control_pair_index(key);
    return pairs->any[index / 64] >> index % 64 & 1 && pairs->pairs[index].until > now
               ? &pairs->pairs[index]
               : NULL;
}

static inline void control_pair_note(struct control_pair *pair, const struct sched_view *view,
                                     uint8_t worker)
{
    if (worker != pair->worker) {
        pair->other_batch = pair->batch;
        pair->has_other = true;
    }
    pair->has_other &= view->retired <= pair->other_batch;
    pair->worker = worker;
    pair->batch = view->batch;
}

/* Whether a control packet may still be in another queue than this worker's. */
static inline bool control_pair_is_behind(const struct control_pair *pair,
                                          const struct sched_view *view, uint8_t worker)
{
    return (worker != pair->worker && view->finished[pair->worker] <= pair->batch) ||
           (pair->has_other && view->retired <= pair->other_batch);
}

/* For a flow's first data, and all data of one that may be a control flow. Returns what is seen. */
static inline unsigned control_pairs_watch(struct control_pairs *pairs, const struct flow_key *key,
                                           const struct packet *packet, uint32_t now, unsigned seen)
{
    for (const struct announcer *const *each = announcer_table; *each; each++) {
        if ((*each)->transport != packet->protocol)
            continue;
        seen |= (*each)->may_control(packet) ? SEEN_GREETING : 0;
        if (seen & SEEN_GREETING && (*each)->negotiates(packet)) {
            size_t index = control_pair_index(key);
            if (!(pairs->any[index / 64] >> index % 64 & 1)) /* all shards read the line */
                pairs->any[index / 64] |= 1ULL << index % 64;
            pairs->pairs[index].until = now + CONTROL_PAIR_SECONDS;
            seen |= SEEN_NEGOTIATION;
        }
    }
    return seen;
}

/* For each packet of a flow: updates what is `seen` of the flow, and returns the item's marks. */
static inline unsigned control_pairs_mark(struct control_pairs *pairs, const struct flow_key *key,
                                          const struct packet *packet, uint32_t now, unsigned *seen)
{
    unsigned marks = 0;
    if (UNLIKELY(((*seen & (SEEN_DATA | SEEN_GREETING)) != SEEN_DATA) &
                 (packet->payload_length > 0) &
                 ((packet->protocol == IP_TCP) | (packet->protocol == IP_UDP)))) {
        if (!(*seen & SEEN_DATA) && control_pairs_find(pairs, key, now))
            marks |= ITEM_ANNOUNCED;
        *seen = control_pairs_watch(pairs, key, packet, now, *seen);
    }
    return marks | (*seen & SEEN_NEGOTIATION ? ITEM_CONTROL : 0);
}

/* For an item with ITEM_CONTROL or ITEM_ANNOUNCED, once it is placed. Returns its final marks. */
static inline unsigned control_pairs_order(struct control_pairs *pairs,
                                           const struct sched_view *view,
                                           const struct flow_key *key, uint32_t now, unsigned marks,
                                           uint8_t worker)
{
    struct control_pair *pair = control_pairs_find(pairs, key, now);
    if (!pair)
        return marks;
    if (marks & ITEM_ANNOUNCED && control_pair_is_behind(pair, view, worker))
        marks |= ITEM_WAITS;
    if (marks & ITEM_CONTROL)
        control_pair_note(pair, view, worker);
    return marks;
}

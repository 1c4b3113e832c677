/*
 * The flows of the listed alerts, and which of their events the page has room for. What says the
 * most about an alert has room of its own, so that a long flow's first events do not crowd it out.
 */
#pragma once

#include "skim.h"
#include "sounder/hash.h"
#include "sounder/text.h"

struct portion {
    size_t events, bytes;
};

struct listed_flow {
    struct portion files, others;
    uint64_t left_out;
    bool has_record;
};

/* Start it zeroed. */
struct listed_flows {
    struct names ids, transaction_keys;
    ARRAY_OF(struct listed_flow) list;
    ARRAY_OF(unsigned) transaction_events;
    size_t record_bytes, transaction_bytes;
};

/* `transaction` may be NO_TRANSACTION. */
void listed_flows_add(struct listed_flows *flows, uint64_t id, uint64_t transaction);
/* Its number, or NAME_UNKNOWN. */
uint32_t listed_flows_find(const struct listed_flows *flows, uint64_t id);
/* Counts the event as kept or as left out. */
bool listed_flows_make_room(struct listed_flows *flows, uint32_t number,
                            const struct skimmed *event, size_t size);
/* Adds a member to an open object. */
void listed_flows_write(const struct listed_flows *flows, struct text *json);
void listed_flows_free(struct listed_flows *flows);

/*
 * --shard K/N: the part of the traffic that this sensor inspects. It has nothing to do with the
 * shards of one sensor's flow table.
 */
#pragma once

#include "sounder/settings.h"

enum { MOST_SENSOR_SHARDS = 4096 };

struct sensor_shard {
    uint32_t index, count; /* K less one, and N. No count stands for all the traffic */
    bool by_frame;         /* a tunnel's packet goes with what it carries, not by its own pair */
    bool
        kernel_enters_tunnels; /* so, unless one may bring overflow, which is all for this sensor */
    bool mergeable;            /* its EVE logs hold what `sounder merge` needs */
};

/* Sets the index and the count from K/N. */
bool sensor_shard_parse(struct slice text, struct sensor_shard *shard, struct error *error);
bool sensor_shard_read(const struct settings *settings, bool live, struct sensor_shard *shard,
                       struct error *error);

/* Where an item stands among those of all shards. Places compare member by member. */
struct item_place {
    uint64_t moment; /* the packet's number among all; live, the clock in microseconds */
    /* For a flow that ends or wakes before that packet: see flow/visits.h. Else PLACE_OF_PACKET. */
    uint64_t due, birth;
};

#define PLACE_OF_PACKET UINT64_MAX

static inline struct item_place place_of_packet(uint64_t moment)
{
    return (struct item_place){.moment = moment, .due = PLACE_OF_PACKET};
}

/* What a shard knows of a batch beside its own items. */
struct batch_places {
    ARRAY_OF(struct item_place) of_items;
    uint64_t clock, packets; /* after it */
    uint32_t others;         /* how many of its packets were left to other shards */
};

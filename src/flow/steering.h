/* The inside of steering. Each part says who may touch it. */
#pragma once

#include "control_pairs.h"
#include "sounder/steering.h"
#include "visits.h"

/* What classifying found of a packet, beside its item. */
struct route {
    struct flow_key key;
    uint32_t hash, vni;
    uint8_t shard;
    uint8_t layers;   /* of tunnels and fragments around it */
    uint8_t depth;    /* of tunnels alone */
    bool from_sensor; /* as overflow; set only in a batch that has a plan */
};

/* Items with their routes. */
struct packet_list {
    struct item *items;
    struct route *routes;
    size_t count, capacity;
};

/* The clock has reached this second when the packet at `position` comes. */
struct tick {
    uint32_t position, second;
};

/* A flow's end or wake-up, until it becomes an item. */
struct notice {
    uint64_t rank;   /* the position of the packet that it precedes, and then when it was due */
    uint64_t ticket; /* orders those of equal rank */
    struct flow *flow;
    uint8_t worker, end_reason;
    bool ends;
};

typedef ARRAY_OF(struct notice) notice_list;

/* A batch on its way. The thread that takes it through a step owns it. */
struct worksheet {
    struct item_batch finished; /* first, so that it stands for the whole */
    unsigned workers;
    struct packet_list packets;
    size_t frames;
    uint64_t latest; /* the greatest time in it */
    bool has_fragments, ends_all;

    /* From sequencing on. */
    bool numbered;
    bool visits_only;     /* it has no packets, and is one of the parts of a large tick */
    struct visit horizon; /* it makes only the visits before this one */
    uint64_t clock;       /* before it */
    uint64_t first_packet;
    ARRAY_OF(void *) datagrams; /* reassembled ones */

    /* From arranging on. */
    ARRAY_OF(struct tick) ticks;
    uint32_t shard_starts[MAX_SHARDS + 1]; /* in `finished.orders`, which lists by shard for now */
    size_t order_capacity;
    notice_list notices, spare_notices;
    size_t notice_ends[MAX_SHARDS];
    unsigned shards;
    bool has_plan;
    struct overflow_plan plan;
    bool has_others; /* under --shard. Their routes name the shard after the last */
    bool places_by_clock;
    struct batch_places places;
};

/* For the batch whose turn it is. */
struct shard {
    _Alignas(CACHE_LINE) const struct sched_flow *dominant;
    uint64_t last_birth;
    uint32_t next_visit;        /* no flow is due before */
    uint32_t newcomers;         /* flows that the last batch added */
    struct sched_flow flowless; /* stands in for packets without a flow */
    struct flow_table table;
    struct visit_queue young, established; /* every flow is in one of them */
    struct negotiation *negotiations;      /* of homes.c, or NULL */
};

struct sequencer {
    uint64_t clock; /* the greatest time so far */
    uint64_t frames, packets;
    struct defrag *defrag;
    struct packet_list scratch;
    ARRAY_OF(struct visit) horizons; /* of the parts of a large tick, the last part's first */
};

struct steering {
    /* Fixed once it is made. */
    const struct scheduler *scheduler;
    struct shard *shards;
    unsigned shard_count;
    bool tenants, tracks_depth;
    bool follows_ip_tunnels; /* the outer packets have flows too, as from Suricata 8 on */
    bool as_suricata;        /* pings are told apart by who asks, and datagrams time out exactly */
    struct timeouts timeouts;
    struct tunnel_ports tunnel_ports;
    struct sensor_shard own_shard;
    bool live;

    _Alignas(CACHE_LINE) struct flow_store store;
    _Alignas(CACHE_LINE) struct sequencer sequencer;
    _Alignas(CACHE_LINE) struct control_pairs control_pairs;
};

/* One batch's turn at one shard. */
struct pass {
    struct steering *steering;
    struct shard *shard;
    struct worksheet *sheet;
    struct sched_view *view;
    struct counters *counters;
    uint32_t now;         /* seconds */
    uint32_t position;    /* of the packet at hand */
    uint32_t other_flows; /* in the other shards */
};

static inline struct worksheet *sheet_of(struct item_batch *batch)
{
    return (struct worksheet *)batch;
}

/* Kept low enough for time-outs to be added. */
static inline uint32_t second_of(uint64_t time)
{
    return (uint32_t)MIN_OF(time / NANOSECONDS, UINT32_MAX - 2 * CONTROL_PAIR_SECONDS);
}

static inline unsigned shard_of(const struct flow_key *key)
{
    _Static_assert(CONTROL_PAIRS / 64 % MAX_SHARDS == 0, "a word of pairs belongs to one shard");
    return control_pair_index(key) / 64 % MAX_SHARDS;
}

/* batch.c */
/* Makes room for this many in all. It may move them. */
void packet_list_reserve(struct packet_list *list, size_t count);
void packet_list_append(struct packet_list *list, const struct packet_list *from, size_t first,
                        size_t count);
void packet_list_free(struct packet_list *list);

/* classify.c */
/* Adds the datagram that the list's last packet completes, if any, and all that lies within it. */
void classify_fragment(struct steering *steering, struct worksheet *sheet, uint64_t now,
                       struct counters *counters);

/* others.c */
void others_set_aside(const struct steering *steering, struct worksheet *sheet);
/* Once the notices are among the items. */
void others_remove(struct worksheet *sheet);

/* expiry.c */
/* Tells the flow's tracker that it has ended, before the packet at hand. It stays in the table. */
void expiry_end_flow(struct pass *pass, struct flow *flow, enum flow_end_reason reason);
void expiry_evict_flow(struct pass *pass, struct flow *flow);
/* Queues the flow behind all others. */
void expiry_plan_visit(struct pass *pass, struct flow *flow, bool established);
/* Takes the first flow off a queue. */
struct flow *expiry_next_in(struct pass *pass, struct visit_queue *queue);
/* Ends the flows that have timed out, and wakes quiet ones. */
void expiry_visit_due_flows(struct pass *pass);
void expiry_end_remaining_flows(struct pass *pass);

/* homes.c */
/* For a steered item with a flow. If a peer has or gets the flow, marks the item for that. */
void homes_direct(struct pass *pass, struct item *item, const struct route *route);

/* eviction.c */
/* For a full store: whether the newcomer may have a flow, for which another may have to end. */
bool eviction_make_room(struct pass *pass, const struct packet *newcomer);
/* For a store past its limit: ends flows if this shard has more than its share. */
void eviction_repay(struct pass *pass);
/* Ends some of the flows that hold memory, so that new ones still get a stream and a parser. */
void eviction_thin_out(struct pass *pass);

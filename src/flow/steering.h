/* The inside of steering. Only the holder of the producer role touches it. */
#pragma once

#include "control_pairs.h"
#include "lifetime.h"
#include "sounder/pool.h"
#include "table.h"

enum {
    STAGE = 128,           /* frames decoded ahead, so that their cache misses overlap */
    FRAMES_AHEAD = 24,     /* whose headers are on their way from memory */
    MOST_LAYERS = 8,       /* tunnels and reassembled datagrams inside one frame */
    MOST_SUBPACKETS = 128, /* inside one frame, after which no subframe is opened */
    ROOM_FOR_A_FRAME =
        2 * (MOST_SUBPACKETS + MOST_LAYERS + 1), /* each packet may also end a flow */
    REVISIT_SECONDS = 8,                         /* so a flow ends or wakes this late at most */
};

struct staged {
    struct packet packet;
    struct flow_key key;
    uint32_t hash, vni;
    uint32_t guess; /* at its flow, or 0 */
    unsigned side;
};

struct steering {
    struct flow_table table;
    /* Every flow is in one of these, in the order in which it is to be looked at again. */
    struct flow_queue young, established;
    uint32_t next_visit; /* no ticket is due before */
    uint32_t newcomers;  /* flows added to this batch */
    struct timeouts timeouts;
    uint64_t time; /* the greatest so far */
    uint64_t next_second;
    uint32_t now; /* the same in seconds */
    bool tenants;
    bool ending;

    const struct scheduler *scheduler;
    struct counters *counters;
    struct decoder decoder;
    struct defrag *defrag;

    const struct frame *frames, *frames_end; /* not staged yet */
    uint64_t frames_steered;
    size_t staged_next, staged_count;
    struct staged staged[STAGE];

    /* For the length of steering_fill. */
    struct sched_view *view;
    struct item_batch *batch;
    unsigned inner_packets; /* steered from the present frame */

    struct sched_flow flowless; /* stands in for packets without a flow */
    struct control_pairs control_pairs;
    struct tunnel_ports tunnel_ports;
};

static inline bool steering_has_room(const struct steering *steering)
{
    return steering->batch->count + ROOM_FOR_A_FRAME <= BATCH_MAX_ITEMS;
}

/* Adds an item to the batch and to a worker's share. */
static inline struct item *steering_add_item(struct steering *steering, struct flow *flow,
                                             struct placement placement, uint32_t weight)
{
    struct item_batch *batch = steering->batch;
    struct share *share = &batch->shares[placement.worker];
    share->items[share->count++] = (uint16_t)batch->count;
    share->weight += weight;
    /* Another core read the line last, and has to give it up. */
    __builtin_prefetch(&batch->items[MIN_OF(batch->count + 16, BATCH_MAX_ITEMS - 1U)], 1);
    struct item *item = &batch->items[batch->count++];
    item->flow = flow;
    item->frame = (uint32_t)(steering->frames_steered + 1 - batch->first_frame);
    item->marks = (placement.spread ? ITEM_SPREAD : 0) | (placement.relayed ? ITEM_RELAYED : 0);
    return item;
}

/* steer.c */
void steer_packet(struct steering *steering, const struct staged *staged);

/* classify.c */
/* Decodes the block's next frames into `staged`. */
void classify_frames(struct steering *steering);
/* What a tunnel carries, or a fragment completes, is steered as a packet of the same frame. */
void classify_inner_layers(struct steering *steering, struct staged outer, unsigned layers);

/* expiry.c */
/* Tells the flow's tracker that it has ended. The flow stays in the table. */
void expiry_end_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason);
void expiry_remove_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason);
void expiry_plan_visit(struct steering *steering, struct flow *flow, bool established);
/* Takes the first flow off a queue. */
struct flow *expiry_next_in(struct steering *steering, struct flow_queue *queue);
/* Ends the flows that have timed out, and wakes quiet ones. False if the batch filled up first. */
bool expiry_visit_due_flows(struct steering *steering);
/* For the end of the input. False if the batch filled up first. */
bool expiry_end_remaining_flows(struct steering *steering);

/* eviction.c */
/* For a full table: removes a flow, unless all deserve their place more than the newcomer. */
bool eviction_make_room(struct steering *steering, const struct packet *newcomer);
/* Ends some of the flows that hold memory, so that new ones still get a stream and a parser. */
void eviction_thin_out(struct steering *steering);

/*
 * Schedulers decide which worker tracks a flow's next packet. They hold policy only: the producer
 * tells them how loaded each worker is and whether the flow has anything in flight. That costs no
 * lock and no shared counter. The producer notes the batch of a flow's last packet, and the flow is
 * idle once its worker has finished that batch.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_WORKERS = 128, MOST_BATCHES = 4096 /* in flight */ };

/* `to` may begin its share of the batch once `from` has tracked its share of batch `after`. */
struct handover {
    uint64_t after;
    uint8_t from, to;
    bool needed;
};

/* The producer's picture of the workers: taken for each batch, and updated as it places packets. */
struct sched_view {
    unsigned workers;
    uint32_t reassign_threshold;
    uint64_t batch;                 /* the one being filled */
    uint64_t retired;               /* batches before it are done, spread jobs included */
    bool short_of_memory;           /* flows hold nearly all that they may */
    uint64_t finished[MAX_WORKERS]; /* the worker has tracked its part of the batches before it */
    uint32_t loads[MAX_WORKERS];    /* of its queue, in units of sched_weight */
    unsigned producer; /* the worker that is steering it; `workers` for a thread of its own */

    /* Kept by the functions below. */
    const struct sched_flow *dominant; /* had most of the last batch's packets, or NULL */
    const struct sched_flow *leader;   /* of a running majority vote in this one */
    uint32_t lead, placed;
    bool relayed; /* the dominant flow, in this batch */
    struct handover handover;
    bool ranked;                   /* `ranking` is made */
    uint64_t ranking[MAX_WORKERS]; /* a heap of loads, some of them outdated, with their workers */
};

/* Kept for each flow. Only its shard touches it. */
struct sched_flow {
    uint16_t last_batch; /* its low bits: see sched_last_batch */
    uint16_t queued;     /* packets in flight, roughly */
    uint8_t worker;
    bool spread; /* since it was last idle */
};

struct sched_packet {
    uint32_t hash; /* the same in both directions */
    bool new_flow, idle, dominant;
};

struct placement {
    _Alignas(4) uint8_t worker; /* three bytes would travel through the stack, and stall there */
    bool spread;                /* its inspection may run on other workers */
    bool relayed;               /* ...which track it in turn, and each inspect what they tracked */
};

struct scheduler {
    const char *name, *help;
    /* May name another worker than the flow's only if the flow is new or idle, or relays it at its
     * first packet of a batch. */
    struct placement (*place)(struct sched_view *view, const struct sched_flow *flow,
                              struct sched_packet packet);
};

/* Ended by NULL. */
extern const struct scheduler *const scheduler_table[];
extern const struct scheduler *const scheduler_default;

/* A packet's share of a queue's length. Payload takes time to scan, so it counts. */
static inline uint32_t sched_weight(uint32_t payload_length)
{
    return 1 + payload_length / 128;
}

/*
 * The batch of the flow's last packet. After 2^16 batches of silence the answer is too recent. The
 * flow may then seem busy, which only keeps it on its worker for one more packet.
 */
static inline uint64_t sched_last_batch(const struct sched_view *view,
                                        const struct sched_flow *flow)
{
    return view->batch - (uint16_t)(view->batch - flow->last_batch);
}

/* After the view has been refreshed. */
void sched_begin_batch(struct sched_view *view, unsigned producer);
/* Each shard keeps the result of its last vote. Only one can have a dominant flow. */
static inline void sched_begin_vote(struct sched_view *view, const struct sched_flow *dominant)
{
    view->dominant = dominant;
    view->leader = NULL;
    view->lead = view->placed = 0;
}

/* The flow that dominated a batch of this many packets in all shards, or NULL. */
const struct sched_flow *sched_end_vote(const struct sched_view *view, uint32_t packets);
/* Within a batch, loads may only grow. */
unsigned sched_least_loaded(struct sched_view *view);

/* For a flow's end, which is best handled where the flow's state is. */
static inline struct placement sched_keep(struct sched_view *view, struct sched_flow *flow,
                                          uint32_t weight)
{
    flow->last_batch = (uint16_t)view->batch;
    view->loads[flow->worker] += weight;
    return (struct placement){.worker = flow->worker};
}

/* Asks the scheduler, and updates the view and the flow. */
struct placement sched_assign(const struct scheduler *scheduler, struct sched_view *view,
                              struct sched_flow *flow, uint32_t hash, bool new_flow,
                              uint32_t weight);

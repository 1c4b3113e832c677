/* What the model of the engine keeps while it plays. Only model.c uses it. */
#pragma once

#include "work.h"

enum activity { IDLE, PREPARING, PRODUCING, TRACKING, INSPECTING, COMMITTING, REPORTING };

struct parcel {
    struct parcel *next_in_flow, *next_in_line;
    struct flow_state *flow;
    uint32_t batch;
    unsigned tracker;
    size_t weight;
    struct work inspect, commit;
    bool inspected, relayed;
};

struct parcel_line {
    struct parcel *first, *last;
    size_t count;
};

struct flow_state {
    struct sched_flow sched;
    struct parcel *oldest, *newest; /* the reorder buffer; only the newest may be open */
    uint8_t producer;
    bool open, committing;
};

struct queued_share {
    uint32_t batch, weight;
    uint32_t first, last; /* of its items in the batch, which are chained */
    uint8_t producer;
    bool lasting; /* it has a flow with packets in other batches too */
};

enum { END_OF_SHARE = INT32_MAX };

struct slot {
    uint32_t unfinished;
    bool prepared;
    struct handover handover;
    struct placed_item {
        struct placement placement;
        uint32_t next;
        bool moved;
    } * items; /* room for the largest batch */
};

struct thread {
    unsigned index;
    enum activity activity;
    double since, until;
    struct queued_share queue[MOST_BATCHES];
    uint32_t head, tail, finished, load;
    bool in_share;
    uint32_t at;        /* the share's next item */
    uint32_t preparing; /* the batch */

    uint32_t kept_weight; /* of the share whose parcels it has kept */
    struct parcel_line kept;
    struct parcel_line open;
    struct parcel_line to_send; /* closed, and not yet handed over */
    struct parcel *parcel;      /* being inspected or committed */
};

struct model {
    const struct recording *recording;
    const struct model_options *options;
    double now;
    struct thread *threads;
    unsigned thread_count, busy;
    unsigned lasting_trackers; /* threads that are tracking a lasting share */
    struct flow_state *flows;
    struct sched_flow flowless;
    struct sched_view view;
    struct queued_share shares[MAX_WORKERS]; /* of the batch being produced */
    struct slot ring[MOST_BATCHES];
    struct crew crew;
    const struct sched_flow *dominant;
    uint32_t begun, published, retired; /* batches */
    bool producing, reporting;
    struct parcel_line waiting;
    struct customer customers[MAX_WORKERS + 1]; /* of the memory, by thread */
    struct model_outcome outcome;
};

static inline void line_push(struct parcel_line *line, struct parcel *parcel)
{
    *(line->count++ ? &line->last->next_in_line : &line->first) = parcel;
    line->last = parcel;
}

static inline struct parcel *line_pop(struct parcel_line *line)
{
    struct parcel *parcel = line->first;
    line->first = parcel->next_in_line;
    line->count--;
    return parcel;
}

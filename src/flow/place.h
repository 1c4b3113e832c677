/* Which worker gets a packet. Inline, for the loop in steer.c. */
#pragma once

#include "steering.h"

static inline struct placement place(struct steering *steering, struct flow *flow,
                                     const struct staged *staged, bool unplaced, uint32_t weight)
{
    if (steering->view->workers == 1)
        return (struct placement){0};
    /* Behind its control flow in one queue, an announced flow has nothing to wait for. */
    const struct control_pair *pair =
        unplaced && flow ? control_pairs_find(&steering->control_pairs, &staged->key, steering->now)
                         : NULL;
    if (UNLIKELY(pair) && steering->view->finished[pair->worker] <= pair->batch) {
        flow->sched.worker = pair->worker;
        return sched_keep(steering->view, &flow->sched, weight);
    }
    struct sched_flow *state = flow ? &flow->sched : &steering->flowless;
    uint8_t before = state->worker;
    struct placement placement =
        sched_assign(steering->scheduler, steering->view, state, staged->hash, unplaced, weight);
    counter_add(steering->counters, COUNTER_FLOWS_MOVED, placement.worker != before && !unplaced);
    return placement;
}

/* Which worker gets a packet. Inline, for the loop in steer.c. */
#pragma once

#include "steering.h"

static inline struct placement place(struct pass *pass, struct flow *flow,
                                     const struct route *route, bool unplaced, uint32_t weight)
{
    struct sched_view *view = pass->view;
    if (view->workers == 1)
        return (struct placement){0};
    /* Behind its control flow in one queue, an announced flow has nothing to wait for. */
    const struct control_pair *pair =
        unplaced && flow
            ? control_pairs_find(&pass->steering->control_pairs, &route->key, pass->now)
            : NULL;
    if (UNLIKELY(pair) && view->finished[pair->worker] <= pair->batch) {
        flow->sched.worker = pair->worker;
        return sched_keep(view, &flow->sched, weight);
    }
    struct sched_flow *state = flow ? &flow->sched : &pass->shard->flowless;
    uint8_t before = state->worker;
    struct placement placement =
        sched_assign(pass->steering->scheduler, view, state, route->hash, unplaced, weight);
    counter_add(pass->counters, COUNTER_FLOWS_MOVED, placement.worker != before && !unplaced);
    return placement;
}

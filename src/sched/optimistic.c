#include "policy.h"

/* A flow that fills whole batches is best tracked and inspected by the core that read them. */
static uint8_t next_in_relay(struct sched_view *view, const struct sched_flow *flow)
{
    if (sched_last_batch(view, flow) == view->batch)
        return flow->worker;
    return (uint8_t)(view->producer < view->workers ? view->producer : sched_least_loaded(view));
}

/* Spreading costs copies, so it is not for a gap that the next few new flows would close. */
static bool is_far_behind(struct sched_view *view, unsigned worker)
{
    enum { GAP_PER_PACKET = 64 }; /* about three batches, at the default threshold */
    uint64_t least = view->loads[sched_least_loaded(view)];
    return 2 * least + (uint64_t)GAP_PER_PACKET * view->reassign_threshold <= view->loads[worker];
}

static struct placement place(struct sched_view *view, const struct sched_flow *flow,
                              struct sched_packet packet)
{
    if (packet.dominant && !packet.new_flow)
        return (struct placement){next_in_relay(view, flow), true, true};
    uint8_t worker = sched_rebalanced(view, flow, packet);
    bool backlog = flow->queued >= view->reassign_threshold;
    bool spread = backlog && is_far_behind(view, worker);
    return (struct placement){worker, spread, false};
}

const struct scheduler scheduler_optimistic = {
    .name = "optimistic",
    .help = "as conservative, and a flow with a backlog is spread over all workers",
    .place = place,
};

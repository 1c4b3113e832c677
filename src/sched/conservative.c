#include "policy.h"

static struct placement place(struct sched_view *view, const struct sched_flow *flow,
                              struct sched_packet packet)
{
    return (struct placement){.worker = sched_rebalanced(view, flow, packet)};
}

const struct scheduler scheduler_conservative = {
    .name = "conservative",
    .help = "as flow, but a flow with nothing in flight may move",
    .place = place,
};

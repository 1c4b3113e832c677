#include "sounder/sched.h"

static struct placement place(struct sched_view *view, const struct sched_flow *flow,
                              struct sched_packet packet)
{
    uint8_t worker = packet.new_flow ? (uint8_t)sched_least_loaded(view) : flow->worker;
    return (struct placement){.worker = worker};
}

const struct scheduler scheduler_flow = {
    .name = "flow",
    .help = "a new flow goes to the shortest queue and stays",
    .place = place,
};

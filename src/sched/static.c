#include "sounder/sched.h"

static struct placement place(struct sched_view *view, const struct sched_flow *flow,
                              struct sched_packet packet)
{
    unsigned hashed = (unsigned)((uint64_t)packet.hash * view->workers >> 32);
    return (struct placement){.worker = packet.new_flow ? (uint8_t)hashed : flow->worker};
}

const struct scheduler scheduler_static = {
    .name = "static",
    .help = "a symmetric hash of the flow picks its worker",
    .place = place,
};

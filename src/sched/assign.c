#include <stddef.h>

#include "policy.h"

/*
 * A move leaves the flow's state in another core's cache, so it has to pay for itself: the queue
 * that it joins must be shorter by about a batch.
 */
enum { WORTH_A_MOVE = 3072 };

void sched_begin_batch(struct sched_view *view, unsigned producer)
{
    /*
     * A flow is dominant if it had most of the last batch. sched_assign finds it by a running
     * majority vote: `lead` rises with each packet of the `leader`, and falls with each other
     * packet. A lead of half the packets thus means that the leader sent at least half of them, and
     * three quarters if it led throughout. A batch that is too small to judge by makes no flow
     * dominant, but ends the dominance of one that did not lead it.
     */
    if (view->placed >= view->reassign_threshold)
        view->dominant = 2 * view->lead >= view->placed && view->lead >= view->reassign_threshold
                             ? view->leader
                             : NULL;
    else if (view->leader != view->dominant)
        view->dominant = NULL;
    view->producer = producer;
    view->leader = NULL;
    view->lead = view->placed = 0;
    view->relayed = view->handover.needed = false;
}

unsigned sched_least_loaded(const struct sched_view *view)
{
    unsigned least = 0;
    for (unsigned worker = 1; worker < view->workers; worker++)
        if (view->loads[worker] < view->loads[least])
            least = worker;
    return least;
}

uint8_t sched_rebalanced(const struct sched_view *view, const struct sched_flow *flow,
                         struct sched_packet packet)
{
    if (!packet.idle)
        return flow->worker;
    unsigned least = sched_least_loaded(view);
    bool move = packet.new_flow || view->loads[least] + WORTH_A_MOVE < view->loads[flow->worker];
    return move ? (uint8_t)least : flow->worker;
}

/*
 * `queued` is reset only when the flow is idle, so for a steady flow it would grow without end.
 * Assume that its packets are spread evenly over the `in_flight` batches, and that one of those
 * was finished for each batch that has `passed` since its last packet.
 */
static void discount_finished(struct sched_flow *flow, uint64_t passed, uint64_t in_flight)
{
    flow->queued -= (uint16_t)(flow->queued * passed / in_flight);
}

struct placement sched_assign(const struct scheduler *scheduler, struct sched_view *view,
                              struct sched_flow *flow, uint32_t hash, bool new_flow,
                              uint32_t weight)
{
    uint64_t done = flow->spread ? view->retired : view->finished[flow->worker];
    uint64_t last = sched_last_batch(view, flow);
    bool idle = new_flow || done > last;
    if (idle) {
        flow->queued = 0;
        flow->spread = false;
    } else if (flow->queued >= view->reassign_threshold && last != view->batch) {
        discount_finished(flow, view->batch - last, view->batch - done + 1);
    }
    struct placement placement = scheduler->place(
        view, flow, (struct sched_packet){hash, new_flow, idle, flow == view->dominant});
    if (placement.relayed && placement.worker != flow->worker && !idle)
        view->handover = (struct handover){last, flow->worker, placement.worker, true};
    view->leader = view->lead ? view->leader : flow;
    view->lead += view->leader == flow ? 1 : UINT32_MAX;
    view->placed++;
    view->relayed |= placement.relayed;
    flow->worker = placement.worker;
    flow->last_batch = (uint16_t)view->batch;
    if (flow->queued < UINT16_MAX)
        flow->queued++;
    flow->spread |= placement.spread;
    view->loads[placement.worker] += weight;
    return placement;
}

#include <stddef.h>

#include "policy.h"

/*
 * A move leaves the flow's state in another core's cache, so it has to pay for itself: the queue
 * that it joins must be shorter by about a batch.
 */
enum { WORTH_A_MOVE = 3072 };

void sched_begin_batch(struct sched_view *view, unsigned producer)
{
    view->producer = producer;
    view->relayed = view->handover.needed = view->ranked = false;
}

const struct sched_flow *sched_end_vote(const struct sched_view *view, uint32_t packets)
{
    /* A batch that is too small to judge by can end a flow's dominance, and cannot begin it. */
    if (packets < view->reassign_threshold)
        return view->leader == view->dominant ? view->dominant : NULL;
    /*
     * Each packet of the leader raises the lead by one, and each other packet lowers it. So a lead
     * of half the packets means that the leader sent three quarters of them.
     */
    int64_t lead = (int64_t)view->lead - (packets - view->placed);
    return 2 * lead >= packets && lead >= view->reassign_threshold ? view->leader : NULL;
}

static inline uint64_t rank_of(const struct sched_view *view, unsigned worker)
{
    return (uint64_t)view->loads[worker] << 8 | worker;
}

static void sift_down(struct sched_view *view, unsigned at, uint64_t rank)
{
    uint64_t *heap = view->ranking;
    for (unsigned child = 2 * at + 1; child < view->workers; child = 2 * at + 1) {
        child += child + 1 < view->workers && heap[child + 1] < heap[child];
        if (rank <= heap[child])
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = rank;
}

/* An outdated load is too low, never too high. So the top is the least once it is up to date. */
unsigned sched_least_loaded(struct sched_view *view)
{
    if (!view->ranked)
        for (unsigned worker = view->workers; worker--;)
            sift_down(view, worker, rank_of(view, worker));
    view->ranked = true;
    for (;;) {
        unsigned top = (uint8_t)view->ranking[0];
        if (view->ranking[0] == rank_of(view, top))
            return top;
        sift_down(view, 0, rank_of(view, top));
    }
}

uint8_t sched_rebalanced(struct sched_view *view, const struct sched_flow *flow,
                         struct sched_packet packet)
{
    if (!packet.idle || (!packet.new_flow && view->loads[flow->worker] <= WORTH_A_MOVE))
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

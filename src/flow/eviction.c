/* Which flows are given up when the table is full or memory is short. */
#include "steering.h"

enum {
    EVICTION_TRIES = 64,
    THINNED_SHARE = 16,
    MOST_THINNED = BATCH_MAX_ITEMS * 3 / 4, /* so it ends more flows than its batch can add */
};

static bool is_quiet(const struct steering *steering, const struct flow *flow)
{
    return steering->now - flow->last_seen > REVISIT_SECONDS;
}

/* Half-open, closed and unanswered flows go first. A bare SYN never displaces an established one.
 */
bool eviction_make_room(struct steering *steering, const struct packet *newcomer)
{
    struct flow *victim = NULL;
    bool deserving = newcomer->payload_length;
    while (!victim && flow_queue_peek(&steering->young, 0)) {
        victim = expiry_next_in(steering, &steering->young);
        bool answered = (victim->seen & SEEN_BOTH_SIDES) == SEEN_BOTH_SIDES;
        if (flow_life_stage(victim) == LIFE_ESTABLISHED && (answered || !deserving)) {
            expiry_plan_visit(steering, victim, true);
            victim = NULL;
        }
    }
    for (unsigned tries = 1; !victim && tries <= EVICTION_TRIES; tries++) {
        victim = expiry_next_in(steering, &steering->established);
        bool quiet = is_quiet(steering, victim);
        if (flow_life_stage(victim) == LIFE_ESTABLISHED &&
            !(deserving && (quiet || tries == EVICTION_TRIES))) {
            expiry_plan_visit(steering, victim, true);
            victim = NULL;
            if (!deserving)
                break;
        }
    }
    if (victim)
        expiry_remove_flow(steering, victim, FLOW_END_EVICTED);
    counter_bump(steering->counters, victim ? COUNTER_FLOWS_EVICTED : COUNTER_FLOW_MEMCAP);
    return victim != NULL;
}

/* Established flows are spared while they are active and the young flows hold data too. */
static struct flow_queue *queue_to_thin(struct steering *steering)
{
    const struct flow_ticket *young = flow_queue_peek(&steering->young, 0);
    const struct flow_ticket *old = flow_queue_peek(&steering->established, 0);
    const struct flow *flows = steering->table.flows;
    bool spare_old =
        young &&
        (!old || (flows[young->flow].seen & SEEN_DATA && !is_quiet(steering, &flows[old->flow])));
    return spare_old ? &steering->young : &steering->established;
}

void eviction_thin_out(struct steering *steering)
{
    /* Counted even if no flow ends, since the order of later visits, and so of events, changes. */
    counter_bump(steering->counters, COUNTER_FLOW_THINNINGS);
    /* As many as came in the last batch, and a share of the rest. */
    size_t count = steering->table.count, wanted = steering->newcomers + count / THINNED_SHARE + 1;
    for (size_t left = MIN_OF(MIN_OF(wanted, count), MOST_THINNED); left; left--) {
        struct flow *flow = expiry_next_in(steering, queue_to_thin(steering));
        if (flow->seen & SEEN_DATA) {
            expiry_remove_flow(steering, flow, FLOW_END_EVICTED);
            counter_bump(steering->counters, COUNTER_FLOWS_EVICTED);
        } else {
            expiry_plan_visit(steering, flow, false);
        }
    }
}

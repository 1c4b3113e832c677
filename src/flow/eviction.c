/*
 * Which flows are given up when the store is full or memory is short. The limit is on all shards
 * together, but each can end only its own flows. So one that has less than an equal share may
 * overdraw the limit a little, and those that have more repay that at their next turn.
 */
#include "steering.h"

enum {
    EVICTION_TRIES = 64,
    THINNED_SHARE = 16,
    OVERDRAFT_SHARE = 64, /* of the limit, for flows without data */
};

static bool is_quiet(const struct pass *pass, const struct flow *flow)
{
    return pass->now - flow->last_seen > REVISIT_SECONDS;
}

/*
 * Half-open, closed and unanswered flows go first. An established one goes only for a `deserving`
 * newcomer, so never for a bare SYN.
 */
static bool evict_a_flow(struct pass *pass, bool deserving)
{
    struct shard *shard = pass->shard;
    struct flow *victim = NULL;
    while (!victim && shard->young.count) {
        victim = expiry_next_in(pass, &shard->young);
        bool answered = (victim->seen & SEEN_BOTH_SIDES) == SEEN_BOTH_SIDES;
        if (flow_life_stage(victim) == LIFE_ESTABLISHED && (answered || !deserving)) {
            expiry_plan_visit(pass, victim, true);
            victim = NULL;
        }
    }
    for (unsigned tries = 1; !victim && shard->established.count && tries <= EVICTION_TRIES;
         tries++) {
        victim = expiry_next_in(pass, &shard->established);
        if (flow_life_stage(victim) == LIFE_ESTABLISHED &&
            !(deserving && (is_quiet(pass, victim) || tries == EVICTION_TRIES))) {
            expiry_plan_visit(pass, victim, true);
            victim = NULL;
            if (!deserving)
                break;
        }
    }
    if (victim)
        expiry_evict_flow(pass, victim);
    return victim != NULL;
}

static uint32_t equal_share(const struct pass *pass)
{
    return pass->steering->store.limit / pass->steering->shard_count;
}

static bool is_overdrawn_by(const struct pass *pass, uint32_t flows)
{
    return pass->other_flows + pass->shard->table.count > pass->steering->store.limit + flows;
}

bool eviction_make_room(struct pass *pass, const struct packet *newcomer)
{
    const struct flow_table *table = &pass->shard->table;
    bool deserving = newcomer->payload_length;
    if (table->count < MIN_OF(equal_share(pass), table->limit) &&
        (deserving || !is_overdrawn_by(pass, pass->steering->store.limit / OVERDRAFT_SHARE)))
        return true;
    return evict_a_flow(pass, deserving);
}

void eviction_repay(struct pass *pass)
{
    const struct flow_table *table = &pass->shard->table;
    if (table->count <= equal_share(pass))
        return;
    counter_bump(pass->counters, COUNTER_FLOW_THINNINGS);
    /* Only flows with data take the overdraft this far, so established ones may go for them. */
    uint32_t far = 2 * (pass->steering->store.limit / OVERDRAFT_SHARE + 1);
    for (size_t left = 2 * (size_t)BLOCK_MAX_FRAMES;
         left && table->count > equal_share(pass) && is_overdrawn_by(pass, 0); left--)
        if (!evict_a_flow(pass, is_overdrawn_by(pass, far)))
            return;
}

static const struct flow *first_in(const struct pass *pass, const struct visit_queue *queue)
{
    return queue->count ? &pass->shard->table.flows[ticket_place(visit_queue_first(queue).ticket)]
                        : NULL;
}

/* Established flows are spared while they are active and the young flows hold data too. */
static struct visit_queue *queue_to_thin(const struct pass *pass)
{
    struct shard *shard = pass->shard;
    const struct flow *young = first_in(pass, &shard->young);
    const struct flow *old = first_in(pass, &shard->established);
    bool spare_old = young && (!old || (young->seen & SEEN_DATA && !is_quiet(pass, old)));
    return spare_old ? &shard->young : &shard->established;
}

void eviction_thin_out(struct pass *pass)
{
    /* Counted even if no flow ends, since the order of later visits, and so of events, changes. */
    counter_add(pass->counters, COUNTER_FLOW_THINNINGS, pass->shard == pass->steering->shards);
    /* As many as came in the last batch, and a share of the rest. */
    size_t count = pass->shard->table.count;
    size_t most = BLOCK_MAX_FRAMES / pass->steering->shard_count;
    bool its_turn =
        pass->shard == &pass->steering->shards[pass->view->batch % pass->steering->shard_count];
    size_t wanted = pass->shard->newcomers + MIN_OF(count / THINNED_SHARE, most) + its_turn;
    for (size_t left = MIN_OF(wanted, count); left; left--) {
        struct flow *flow = expiry_next_in(pass, queue_to_thin(pass));
        if ((flow->seen & (SEEN_DATA | SEEN_HOME)) == SEEN_DATA)
            expiry_evict_flow(pass, flow);
        else
            expiry_plan_visit(pass, flow, false);
    }
}

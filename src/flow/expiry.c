/* Every flow is visited in turn, to end it if it has timed out or to wake it if it is quiet. */
#include "steering.h"

static struct notice *add_notice(struct pass *pass, struct flow *flow, struct visit visit)
{
    struct notice *notice = ARRAY_PUSH(&pass->sheet->notices);
    *notice = (struct notice){.rank = (uint64_t)pass->position << 32 | visit.due,
                              .ticket = visit.ticket,
                              .flow = flow,
                              .worker = sched_keep(pass->view, &flow->sched, 1).worker};
    return notice;
}

static void end_flow(struct pass *pass, struct flow *flow, struct visit visit,
                     enum flow_end_reason reason)
{
    counter_bump(pass->counters, COUNTER_FLOWS_ENDED);
    if (UNLIKELY(flow->seen & SEEN_HOME))
        return;
    struct notice *notice = add_notice(pass, flow, visit);
    notice->ends = true;
    notice->end_reason = (uint8_t)reason;
}

static void remove_flow(struct pass *pass, struct flow *flow, struct visit visit,
                        enum flow_end_reason reason)
{
    end_flow(pass, flow, visit, reason);
    flow->seen = 0;
    flow_table_remove(&pass->shard->table, flow, pass->view->batch);
}

void expiry_end_flow(struct pass *pass, struct flow *flow, enum flow_end_reason reason)
{
    end_flow(pass, flow, VISIT_NEVER, reason);
}

void expiry_evict_flow(struct pass *pass, struct flow *flow)
{
    remove_flow(pass, flow, VISIT_NEVER, FLOW_END_EVICTED);
    counter_bump(pass->counters, COUNTER_FLOWS_EVICTED);
}

static void queue_ticket(struct pass *pass, uint64_t ticket, bool established)
{
    struct shard *shard = pass->shard;
    uint32_t due = pass->now + REVISIT_SECONDS;
    visit_queue_push(established ? &shard->established : &shard->young,
                     (struct visit){ticket, due});
    shard->next_visit = MIN_OF(shard->next_visit, due);
}

void expiry_plan_visit(struct pass *pass, struct flow *flow, bool established)
{
    /* This is the number of the packet at hand, unless eviction has queued many flows for one. */
    struct shard *shard = pass->shard;
    uint64_t birth = pass->sheet->first_packet + pass->position + 1;
    shard->last_birth = MAX_OF(shard->last_birth + 1, birth);
    queue_ticket(pass, ticket_for(shard->last_birth, (uint32_t)(flow - shard->table.flows)),
                 established);
}

struct flow *expiry_next_in(struct pass *pass, struct visit_queue *queue)
{
    struct flow *flows = pass->shard->table.flows;
    __builtin_prefetch(&flows[visit_queue_ahead(queue)], 1);
    return &flows[ticket_place(visit_queue_pop(queue))];
}

static void sort_visits(struct shard *shard, uint32_t until)
{
    visit_queue_sort(&shard->young, until);
    visit_queue_sort(&shard->established, until);
}

/* Takes the shard's next flow, if that is due by `until` and within the batch's horizon. */
static inline struct flow *take_due(struct pass *pass, uint32_t until, struct visit *visit)
{
    struct shard *shard = pass->shard;
    struct visit young = visit_queue_first(&shard->young);
    struct visit old = visit_queue_first(&shard->established);
    bool young_first = visit_precedes(young, old);
    *visit = young_first ? young : old;
    if (visit->due > until || !visit_precedes(*visit, pass->sheet->horizon))
        return NULL;
    return expiry_next_in(pass, young_first ? &shard->young : &shard->established);
}

void expiry_visit_due_flows(struct pass *pass)
{
    struct visit visit;
    sort_visits(pass->shard, pass->now);
    for (struct flow *flow; (flow = take_due(pass, pass->now, &visit));) {
        if (flow_timed_out(flow, &pass->steering->timeouts, pass->now)) {
            remove_flow(pass, flow, visit, FLOW_END_TIMEOUT);
            continue;
        }
        if (flow_needs_waking(flow, visit.due - REVISIT_SECONDS, pass->now))
            add_notice(pass, flow, visit);
        queue_ticket(pass, visit.ticket, flow_life_stage(flow) == LIFE_ESTABLISHED);
    }
    pass->shard->next_visit = visit.due;
}

void expiry_end_remaining_flows(struct pass *pass)
{
    struct visit visit;
    sort_visits(pass->shard, UINT32_MAX);
    for (struct flow *flow; (flow = take_due(pass, UINT32_MAX, &visit));)
        end_flow(pass, flow, visit, FLOW_END_SHUTDOWN);
}

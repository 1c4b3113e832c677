/* Every flow is visited in turn, to end it if it has timed out or to wake it if it is quiet. */
#include "steering.h"

static struct item *wake_flow(struct steering *steering, struct flow *flow)
{
    struct item *item =
        steering_add_item(steering, flow, sched_keep(steering->view, &flow->sched, 1), 1);
    item->packet = (struct packet){.time = steering->time};
    item->marks = ITEM_NO_PACKET;
    item->ends = false;
    return item;
}

void expiry_end_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason)
{
    struct item *item = wake_flow(steering, flow);
    item->ends = true;
    item->end_reason = (uint8_t)reason;
    counter_bump(steering->counters, COUNTER_FLOWS_ENDED);
}

void expiry_remove_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason)
{
    expiry_end_flow(steering, flow, reason);
    flow->seen = 0;
    flow_table_remove(&steering->table, flow, steering->view->batch);
}

void expiry_plan_visit(struct steering *steering, struct flow *flow, bool established)
{
    uint32_t due = steering->now + REVISIT_SECONDS;
    flow_queue_push(established ? &steering->established : &steering->young,
                    (uint32_t)(flow - steering->table.flows), due);
    steering->next_visit = MIN_OF(steering->next_visit, due);
}

struct flow *expiry_next_in(struct steering *steering, struct flow_queue *queue)
{
    const struct flow_ticket *later = flow_queue_peek(queue, 8);
    if (later)
        __builtin_prefetch(&steering->table.flows[later->flow]);
    return &steering->table.flows[flow_queue_pop(queue)];
}

bool expiry_visit_due_flows(struct steering *steering)
{
    struct flow_queue *queues[] = {&steering->young, &steering->established};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        while (flow_queue_peek(queues[i], 0) &&
               flow_queue_peek(queues[i], 0)->due <= steering->now) {
            if (!steering_has_room(steering))
                return false;
            uint32_t last_visit = flow_queue_peek(queues[i], 0)->due - REVISIT_SECONDS;
            struct flow *flow = expiry_next_in(steering, queues[i]);
            if (flow_timed_out(flow, &steering->timeouts, steering->now)) {
                expiry_remove_flow(steering, flow, FLOW_END_TIMEOUT);
                continue;
            }
            if (flow_needs_waking(flow, last_visit, steering->now))
                wake_flow(steering, flow);
            expiry_plan_visit(steering, flow, flow_life_stage(flow) == LIFE_ESTABLISHED);
        }
    }
    steering->next_visit = steering->now + 1;
    return true;
}

bool expiry_end_remaining_flows(struct steering *steering)
{
    struct flow_queue *queues[] = {&steering->established, &steering->young};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        while (flow_queue_peek(queues[i], 0)) {
            if (!steering_has_room(steering))
                return false;
            expiry_end_flow(steering, expiry_next_in(steering, queues[i]), FLOW_END_SHUTDOWN);
        }
    }
    return true;
}

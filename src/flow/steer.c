/* A batch's turn at a shard: each of the shard's packets gets its flow and its worker. */
#include "place.h"

enum { STAGE = 128 }; /* packets that are looked up together, so that their cache misses overlap */

static struct flow *add_flow(struct pass *pass, const struct packet *packet,
                             const struct route *route)
{
    struct flow_table *table = &pass->shard->table;
    bool full =
        pass->other_flows + table->count >= table->store->limit || table->count >= table->limit;
    struct flow *flow = LIKELY(!full) || eviction_make_room(pass, packet)
                            ? flow_table_add(table, &route->key, route->hash, pass->view->retired)
                            : NULL;
    if (UNLIKELY(!flow)) {
        counter_bump(pass->counters, COUNTER_FLOW_MEMCAP);
        return NULL;
    }
    flow->sched = (struct sched_flow){0};
    pass->shard->newcomers++;
    expiry_plan_visit(pass, flow, false);
    return flow;
}

/* Such a flow keeps in `syn_sequence` the nanoseconds that `last_seen` lacks. */
static inline bool is_timed_exactly(const struct pass *pass, const struct packet *packet)
{
    return UNLIKELY(pass->steering->as_suricata) && packet->protocol != IP_TCP;
}

/* A second that has fully passed since the flow's last packet counts as exceeded. */
static uint32_t second_for_timeout(const struct pass *pass, const struct flow *flow,
                                   const struct packet *packet)
{
    return pass->now +
           (is_timed_exactly(pass, packet) && packet->time % NANOSECONDS >= flow->syn_sequence);
}

/* Ends the flow if this packet begins another with the same key, which then takes its place. */
static bool begins_again(struct pass *pass, struct flow *flow, const struct packet *packet)
{
    const struct timeouts *timeouts = &pass->steering->timeouts;
    bool timed_out = pass->now - flow->last_seen >= timeouts->shortest &&
                     flow_timed_out(flow, timeouts, second_for_timeout(pass, flow, packet));
    bool reused = !timed_out && (packet->tcp_flags & TCP_SYN) && flow_is_reused(flow, packet);
    if (LIKELY(!timed_out && !reused))
        return false;
    counter_add(pass->counters, COUNTER_FLOWS_REUSED, reused);
    expiry_end_flow(pass, flow, reused ? FLOW_END_REUSE : FLOW_END_TIMEOUT);
    return true;
}

/* Updates what steering knows of the flow, and returns the item's marks. */
static inline unsigned note_packet(struct pass *pass, struct flow *flow, const struct item *item,
                                   bool is_new)
{
    const struct packet *packet = &item->packet;
    unsigned side = item->marks & ITEM_SIDE, marks = side;
    if (is_new) {
        flow->seen = 0;
        flow->syn_sequence = flow_first_syn(packet);
        counter_bump(pass->counters, COUNTER_FLOWS);
        marks |= ITEM_NEW;
    }
    unsigned seen = flow->seen;
    marks |=
        control_pairs_mark(&pass->steering->control_pairs, &flow->key, packet, pass->now, &seen);
    flow->seen = (uint16_t)flow_bits_after(seen, packet, side);
    flow->last_seen = pass->now;
    if (is_timed_exactly(pass, packet))
        flow->syn_sequence = (uint32_t)(packet->time % NANOSECONDS);
    return marks;
}

static bool is_followed_tunnel(const struct pass *pass, const struct packet *packet)
{
    enum { IP_IN_IP = 4, IP6_IN_IP = 41 };
    return pass->steering->follows_ip_tunnels && packet->flags & PACKET_TUNNEL &&
           (packet->protocol == IP_IN_IP || packet->protocol == IP6_IN_IP);
}

static inline struct flow *find_flow(const struct flow_table *table, const struct route *route,
                                     uint32_t guess)
{
    /* A flow that was removed since the guess still has its key, and nothing is seen of it. */
    struct flow *flow = &table->flows[guess];
    if (LIKELY(flow->seen && memcmp(&flow->key, &route->key, sizeof flow->key) == 0))
        return flow;
    return flow_table_find(table, &route->key, route->hash);
}

static inline void steer_packet(struct pass *pass, struct item *item, const struct route *route,
                                uint32_t guess)
{
    const struct packet *packet = &item->packet;
    struct flow *flow = NULL;
    bool unplaced = true;
    unsigned marks = 0;
    if (UNLIKELY(item->marks & ITEM_QUOTES)) { /* anyone can send it, so it keeps no flow alive */
        flow = find_flow(&pass->shard->table, route, guess);
        unplaced = !flow;
        marks = item->marks;
    } else if (LIKELY(packet->flags & PACKET_TRANSPORT) || is_followed_tunnel(pass, packet)) {
        flow = find_flow(&pass->shard->table, route, guess);
        unplaced = !flow;
        bool is_new = unplaced || begins_again(pass, flow, packet);
        if (unplaced)
            flow = add_flow(pass, packet, route);
        if (LIKELY(flow))
            marks = note_packet(pass, flow, item, is_new);
    }
    struct placement placement =
        place(pass, flow, route, unplaced, sched_weight(packet->payload_length));
    if (UNLIKELY(marks & (ITEM_CONTROL | ITEM_ANNOUNCED)))
        marks = control_pairs_order(&pass->steering->control_pairs, pass->view, &route->key,
                                    pass->now, marks, placement.worker);
    marks |= (placement.spread ? ITEM_SPREAD : 0) | (placement.relayed ? ITEM_RELAYED : 0);
    item->flow = flow;
    item->marks = (uint16_t)marks;
    item->worker = placement.worker;
    if (UNLIKELY(pass->sheet->has_plan) && flow)
        homes_direct(pass, item, route);
}

/* Follows the clock up to the packet at `position`. Gives the next tick. */
static const struct tick *follow_ticks(struct pass *pass, const struct tick *tick,
                                       uint32_t position)
{
    for (; tick->position <= position; tick++) {
        pass->now = tick->second;
        pass->position = tick->position;
        if (pass->now >= pass->shard->next_visit)
            expiry_visit_due_flows(pass);
    }
    return tick;
}

static void steer_packets(struct pass *pass, uint32_t first, uint32_t end)
{
    const struct worksheet *sheet = pass->sheet;
    const struct flow_table *table = &pass->shard->table;
    const struct route *routes = sheet->packets.routes;
    const struct tick *tick = sheet->ticks.items;
    for (; first < end; first += STAGE) {
        const uint32_t *positions = sheet->finished.orders + first;
        uint32_t count = MIN_OF(end - first, STAGE), guesses[STAGE];
        for (uint32_t i = 0; i < count; i++) {
            flow_table_prefetch(table, routes[positions[i]].hash);
            __builtin_prefetch(&sheet->packets.items[positions[i]], 1);
        }
        for (uint32_t i = 0; i < count; i++) {
            guesses[i] = flow_table_guess(table, routes[positions[i]].hash);
            /* A new flow's place is prefetched as it is taken, and it needs its packet's header. */
            const struct packet *packet = &sheet->packets.items[positions[i]].packet;
            if (guesses[i])
                __builtin_prefetch(&table->flows[guesses[i]], 1);
            else
                __builtin_prefetch(packet->frame + packet->transport + 4);
        }
        for (uint32_t i = 0; i < count; i++) {
            uint32_t position = positions[i];
            if (UNLIKELY(tick->position <= position))
                tick = follow_ticks(pass, tick, position);
            pass->position = position;
            steer_packet(pass, &sheet->packets.items[position], &routes[position], guesses[i]);
        }
    }
    follow_ticks(pass, tick, (uint32_t)sheet->packets.count);
}

void steering_run_shard(struct steering *steering, unsigned shard, struct item_batch *batch,
                        struct sched_view *view, struct counters *counters)
{
    struct worksheet *sheet = sheet_of(batch);
    struct shard *own = &steering->shards[shard];
    struct flow_store *store = &steering->store;
    uint32_t before = own->table.count,
             all = atomic_load_explicit(&store->count, memory_order_relaxed);
    struct pass pass = {steering,
                        own,
                        sheet,
                        view,
                        counters,
                        .now = second_of(sheet->clock),
                        .other_flows = all - before};
    if (!sheet->visits_only && !sheet->ends_all) {
        if (UNLIKELY(all > store->limit))
            eviction_repay(&pass);
        if (UNLIKELY(view->short_of_memory))
            eviction_thin_out(&pass);
        own->newcomers = 0;
    }
    sched_begin_vote(view, own->dominant);
    steer_packets(&pass, sheet->shard_starts[shard], sheet->shard_starts[shard + 1]);
    own->dominant = sched_end_vote(view, (uint32_t)sheet->packets.count);
    if (UNLIKELY(sheet->ends_all))
        expiry_end_remaining_flows(&pass);
    sheet->notice_ends[shard] = sheet->notices.count;
    flow_table_return_places(&own->table, view->retired);
    if (own->table.count != before)
        atomic_fetch_add_explicit(&store->count, own->table.count - before, memory_order_relaxed);
}

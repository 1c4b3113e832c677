/* The serial part: from a block of frames to items in workers' shares. */
#include <stdlib.h>

#include "place.h"
#include "sounder/common_settings.h"

enum { MEMCAP };

static const struct setting_row rows[] = {
    [MEMCAP] = {"flow.memcap", SETTING_SIZE, "512mb", .help = "Memory for flows, 160 bytes each"},
    {0},
};

const struct setting_table flow_settings = {"", rows};

struct steering *steering_new(const struct settings *settings, const struct scheduler *scheduler,
                              struct counters *counters, struct error *error)
{
    struct steering *steering = must_allocate_aligned(1, sizeof *steering);
    steering->scheduler = scheduler;
    steering->counters = steering->decoder.counters = counters;
    steering->decoder.ports = &steering->tunnel_ports;
    const struct setting *root = settings_root(settings);
    uint64_t memory_cap = 0;
    if (setting_read_number(root, &rows[MEMCAP], &memory_cap, error) &&
        setting_read_bool(root, &common_rows[COMMON_VLAN_TRACKING], &steering->tenants, error) &&
        tunnel_ports_read(&steering->tunnel_ports, settings, error) &&
        timeouts_read(&steering->timeouts, settings, error) &&
        flow_table_init(&steering->table, memory_cap, error))
        steering->defrag = defrag_new(settings, error);
    if (steering->defrag)
        return steering;
    steering_free(steering);
    return NULL;
}

void steering_free(struct steering *steering)
{
    if (!steering)
        return;
    defrag_free(steering->defrag);
    flow_table_destroy(&steering->table);
    free(steering->young.tickets);
    free(steering->established.tickets);
    free(steering);
}

void steering_take_block(struct steering *steering, const struct capture_block *block)
{
    steering->frames = block->frames;
    steering->frames_end = block->frames + block->count;
}

void steering_advance_clock(struct steering *steering, uint64_t time)
{
    steering->time = MAX_OF(steering->time, time);
    if (UNLIKELY(time >= steering->next_second)) {
        uint64_t seconds = time / NANOSECONDS;
        steering->now = (uint32_t)MIN_OF(seconds, UINT32_MAX - 2 * CONTROL_PAIR_SECONDS);
        steering->next_second = (seconds + 1) * NANOSECONDS;
    }
}

void steering_end_all(struct steering *steering)
{
    steering->ending = true;
    defrag_finish(steering->defrag, steering->counters);
}

static struct flow *add_flow(struct steering *steering, const struct staged *staged)
{
    struct flow_table *table = &steering->table;
    if (UNLIKELY(table->count >= table->limit) && !eviction_make_room(steering, &staged->packet))
        return NULL;
    struct flow *flow = flow_table_add(table, &staged->key, staged->hash, steering->view->retired);
    flow->sched = (struct sched_flow){0};
    steering->newcomers++;
    expiry_plan_visit(steering, flow, false);
    return flow;
}

/* Ends the flow if this packet begins another with the same key, which then takes its place. */
static bool begins_again(struct steering *steering, struct flow *flow, const struct packet *packet)
{
    bool timed_out = steering->now - flow->last_seen > steering->timeouts.shortest &&
                     flow_timed_out(flow, &steering->timeouts, steering->now);
    bool reused = !timed_out && (packet->tcp_flags & TCP_SYN) && flow_is_reused(flow, packet);
    if (LIKELY(!timed_out && !reused))
        return false;
    counter_add(steering->counters, COUNTER_FLOWS_REUSED, reused);
    expiry_end_flow(steering, flow, reused ? FLOW_END_REUSE : FLOW_END_TIMEOUT);
    return true;
}

static inline bool has_flow(const struct packet *packet)
{
    return packet->flags & PACKET_TRANSPORT;
}

/* Updates what the producer knows of the flow, and returns the item's marks. */
static inline unsigned note_packet(struct steering *steering, struct flow *flow,
                                   const struct staged *staged, bool is_new)
{
    const struct packet *packet = &staged->packet;
    unsigned marks = staged->side;
    if (is_new) {
        flow->seen = 0;
        flow->syn_sequence = flow_first_syn(packet);
        counter_bump(steering->counters, COUNTER_FLOWS);
        marks |= ITEM_NEW;
    }
    unsigned bits = flow->seen;
    marks |=
        control_pairs_mark(&steering->control_pairs, &staged->key, packet, steering->now, &bits);
    flow->seen = (uint16_t)flow_bits_after(bits, packet, staged->side);
    flow->last_seen = steering->now;
    return marks;
}

static inline struct flow *find_flow(const struct flow_table *table, const struct staged *staged)
{
    /* A flow that was removed since the guess still has its key, and nothing is seen of it. */
    struct flow *guess = &table->flows[staged->guess];
    if (LIKELY(guess->seen && memcmp(&guess->key, &staged->key, sizeof guess->key) == 0))
        return guess;
    return flow_table_find(table, &staged->key, staged->hash);
}

void steer_packet(struct steering *steering, const struct staged *staged)
{
    const struct packet *packet = &staged->packet;
    struct flow *flow = NULL;
    bool unplaced = true;
    unsigned marks = 0;
    if (LIKELY(has_flow(packet))) {
        flow = find_flow(&steering->table, staged);
        unplaced = !flow;
        bool is_new = unplaced || begins_again(steering, flow, packet);
        if (unplaced)
            flow = add_flow(steering, staged);
        if (LIKELY(flow))
            marks = note_packet(steering, flow, staged, is_new);
    }
    uint32_t weight = sched_weight(packet->payload_length);
    struct placement placement = place(steering, flow, staged, unplaced, weight);
    if (UNLIKELY(marks & (ITEM_CONTROL | ITEM_ANNOUNCED)))
        marks = control_pairs_order(&steering->control_pairs, steering->view, &staged->key,
                                    steering->now, marks, placement.worker);
    struct item *item = steering_add_item(steering, flow, placement, weight);
    item->packet = *packet;
    item->marks |= (uint16_t)marks;
}

bool steering_fill(struct steering *steering, struct sched_view *view, struct item_batch *batch)
{
    steering->view = view;
    steering->batch = batch;
    batch->first_frame = steering->frames_steered + 1;
    if (UNLIKELY(view->short_of_memory) && !steering->ending)
        eviction_thin_out(steering);
    steering->newcomers = 0;
    for (;;) {
        if (steering->staged_next == steering->staged_count) {
            if (steering->frames == steering->frames_end)
                break;
            classify_frames(steering);
        }
        const struct staged *staged = &steering->staged[steering->staged_next];
        steering_advance_clock(steering, staged->packet.time);
        if ((UNLIKELY(steering->now >= steering->next_visit) &&
             !expiry_visit_due_flows(steering)) ||
            !steering_has_room(steering))
            return true;
        steer_packet(steering, staged);
        if (UNLIKELY(staged->packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL))) {
            steering->inner_packets = 0;
            classify_inner_layers(steering, *staged, 0);
        }
        steering->staged_next++;
        steering->frames_steered++;
    }
    return steering->ending ? !expiry_end_remaining_flows(steering)
                            : !expiry_visit_due_flows(steering);
}

/* The serial part: from a block of frames to items in workers' shares. */
#include <stdlib.h>

#include "ftp_pairs.h"
#include "key.h"
#include "lifetime.h"
#include "sounder/outputs.h"
#include "table.h"

enum {
    STAGE = 128,           /* frames decoded ahead, so that their cache misses overlap */
    FRAMES_AHEAD = 24,     /* whose headers are on their way from memory */
    MOST_LAYERS = 8,       /* tunnels and reassembled datagrams inside one frame */
    MOST_SUBPACKETS = 128, /* inside one frame, after which no subframe is opened */
    ROOM_FOR_A_FRAME =
        2 * (MOST_SUBPACKETS + MOST_LAYERS + 1), /* each packet may also end a flow */
    REVISIT_SECONDS = 8,                         /* so a flow ends or wakes this late at most */
    EVICTION_TRIES = 64,
    THINNED_SHARE = 16,
    MOST_THINNED = BATCH_MAX_ITEMS * 3 / 4, /* more than the new flows that the rest has room for */
    DEFAULT_MEMCAP = 512 << 20,
};

struct staged {
    struct packet packet;
    struct flow_key key;
    uint32_t hash, vni;
    uint32_t guess; /* at its flow, or 0 */
    unsigned side;
};

struct steering {
    struct flow_table table;
    /* Every flow is in one of these, in the order in which it is to be looked at again. */
    struct flow_queue young, established;
    uint32_t next_visit; /* no ticket is due before */
    uint32_t newcomers;  /* flows added to this batch */
    struct timeouts timeouts;
    uint64_t time; /* the greatest so far */
    uint64_t next_second;
    uint32_t now; /* the same in seconds */
    bool tenants;
    bool ending;

    const struct scheduler *scheduler;
    struct counters *counters;
    struct decoder decoder;
    struct defrag *defrag;

    const struct frame *frames, *frames_end; /* not staged yet */
    uint64_t frames_steered;
    size_t staged_next, staged_count;
    struct staged staged[STAGE];

    /* For the length of steering_fill. */
    struct sched_view *view;
    struct item_batch *batch;
    unsigned inner_packets; /* steered from the present frame */

    struct sched_flow flowless; /* stands in for packets without a flow */
    struct ftp_pairs ftp_pairs;
    struct tunnel_ports tunnel_ports;
};

struct steering *steering_new(const struct settings *settings, const struct scheduler *scheduler,
                              struct counters *counters, struct error *error)
{
    struct steering *steering = must_allocate_aligned(1, sizeof *steering);
    steering->scheduler = scheduler;
    steering->counters = steering->decoder.counters = counters;
    steering->decoder.ports = &steering->tunnel_ports;
    const struct setting *root = settings_root(settings);
    uint64_t memory_cap = DEFAULT_MEMCAP;
    if (setting_size(root, "flow.memcap", &memory_cap, error) &&
        setting_bool(root, "vlan.use-for-tracking", &steering->tenants, error) &&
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
        steering->now = (uint32_t)MIN_OF(seconds, UINT32_MAX - 2 * FTP_PAIR_SECONDS);
        steering->next_second = (seconds + 1) * NANOSECONDS;
    }
}

void steering_end_all(struct steering *steering)
{
    steering->ending = true;
    defrag_finish(steering->defrag, steering->counters);
}

static bool has_room(const struct steering *steering)
{
    return steering->batch->count + ROOM_FOR_A_FRAME <= BATCH_MAX_ITEMS;
}

static inline struct placement place(struct steering *steering, struct flow *flow,
                                     const struct staged *staged, bool unplaced, uint32_t weight)
{
    if (steering->view->workers == 1)
        return (struct placement){0};
    /* Behind its control flow in one queue, an FTP data connection has nothing to wait for. */
    const struct ftp_pair *pair =
        unplaced && flow ? ftp_pairs_find(&steering->ftp_pairs, &staged->key, steering->now) : NULL;
    if (UNLIKELY(pair) && steering->view->finished[pair->worker] <= pair->batch) {
        flow->sched.worker = pair->worker;
        return sched_keep(steering->view, &flow->sched, weight);
    }
    struct sched_flow *state = flow ? &flow->sched : &steering->flowless;
    uint8_t before = state->worker;
    struct placement placement =
        sched_assign(steering->scheduler, steering->view, state, staged->hash, unplaced, weight);
    counter_add(steering->counters, COUNTER_FLOWS_MOVED, placement.worker != before && !unplaced);
    return placement;
}

/* Adds an item to the batch and to a worker's share. */
static inline struct item *add_item(struct steering *steering, struct flow *flow,
                                    struct placement placement, uint32_t weight)
{
    struct item_batch *batch = steering->batch;
    struct share *share = &batch->shares[placement.worker];
    share->items[share->count++] = (uint16_t)batch->count;
    share->weight += weight;
    /* Another core read the line last, and has to give it up. */
    __builtin_prefetch(&batch->items[MIN_OF(batch->count + 16, BATCH_MAX_ITEMS - 1U)], 1);
    struct item *item = &batch->items[batch->count++];
    item->flow = flow;
    item->frame = (uint32_t)(steering->frames_steered + 1 - batch->first_frame);
    item->marks = (placement.spread ? ITEM_SPREAD : 0) | (placement.relayed ? ITEM_RELAYED : 0);
    return item;
}

static struct item *wake_flow(struct steering *steering, struct flow *flow)
{
    struct item *item = add_item(steering, flow, sched_keep(steering->view, &flow->sched, 1), 1);
    item->packet = (struct packet){.time = steering->time};
    item->marks = ITEM_NO_PACKET;
    item->ends = false;
    return item;
}

static void end_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason)
{
    struct item *item = wake_flow(steering, flow);
    item->ends = true;
    item->end_reason = (uint8_t)reason;
    counter_bump(steering->counters, COUNTER_FLOWS_ENDED);
}

static void remove_flow(struct steering *steering, struct flow *flow, enum flow_end_reason reason)
{
    end_flow(steering, flow, reason);
    flow->sched.steering = 0;
    flow_table_remove(&steering->table, flow, steering->view->batch);
}

static void plan_visit(struct steering *steering, struct flow *flow, bool established)
{
    uint32_t due = steering->now + REVISIT_SECONDS;
    flow_queue_push(established ? &steering->established : &steering->young,
                    (uint32_t)(flow - steering->table.flows), due);
    steering->next_visit = MIN_OF(steering->next_visit, due);
}

static struct flow *next_in(struct steering *steering, struct flow_queue *queue)
{
    const struct flow_ticket *later = flow_queue_peek(queue, 8);
    if (later)
        __builtin_prefetch(&steering->table.flows[later->flow]);
    return &steering->table.flows[flow_queue_pop(queue)];
}

/* Ends the flows that have timed out, and wakes quiet ones. False if the batch filled up first. */
static bool visit_due_flows(struct steering *steering)
{
    struct flow_queue *queues[] = {&steering->young, &steering->established};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        while (flow_queue_peek(queues[i], 0) &&
               flow_queue_peek(queues[i], 0)->due <= steering->now) {
            if (!has_room(steering))
                return false;
            uint32_t last_visit = flow_queue_peek(queues[i], 0)->due - REVISIT_SECONDS;
            struct flow *flow = next_in(steering, queues[i]);
            if (flow_timed_out(flow, &steering->timeouts, steering->now)) {
                remove_flow(steering, flow, FLOW_END_TIMEOUT);
                continue;
            }
            if (flow_needs_waking(flow, last_visit, steering->now))
                wake_flow(steering, flow);
            plan_visit(steering, flow, flow_life_stage(flow) == LIFE_ESTABLISHED);
        }
    }
    steering->next_visit = steering->now + 1;
    return true;
}

static bool is_quiet(const struct steering *steering, const struct flow *flow)
{
    return steering->now - flow->last_seen > REVISIT_SECONDS;
}

/* Half-open, closed and unanswered flows go first. A bare SYN never displaces an established one.
 */
static bool evict_a_flow(struct steering *steering, const struct packet *newcomer)
{
    struct flow *victim = NULL;
    bool deserving = newcomer->payload_length;
    while (!victim && flow_queue_peek(&steering->young, 0)) {
        victim = next_in(steering, &steering->young);
        bool answered = (victim->sched.steering & SEEN_BOTH_SIDES) == SEEN_BOTH_SIDES;
        if (flow_life_stage(victim) == LIFE_ESTABLISHED && (answered || !deserving)) {
            plan_visit(steering, victim, true);
            victim = NULL;
        }
    }
    for (unsigned tries = 1; !victim && tries <= EVICTION_TRIES; tries++) {
        victim = next_in(steering, &steering->established);
        bool quiet = is_quiet(steering, victim);
        if (flow_life_stage(victim) == LIFE_ESTABLISHED &&
            !(deserving && (quiet || tries == EVICTION_TRIES))) {
            plan_visit(steering, victim, true);
            victim = NULL;
            if (!deserving)
                break;
        }
    }
    if (victim)
        remove_flow(steering, victim, FLOW_END_EVICTED);
    counter_bump(steering->counters, victim ? COUNTER_FLOWS_EVICTED : COUNTER_FLOW_MEMCAP);
    return victim != NULL;
}

/* The established flows wait longest, so they go first only if they are quiet or hold the data. */
static struct flow_queue *queue_to_thin(struct steering *steering)
{
    const struct flow_ticket *young = flow_queue_peek(&steering->young, 0);
    const struct flow_ticket *old = flow_queue_peek(&steering->established, 0);
    const struct flow *flows = steering->table.flows;
    bool spare_old = young && (!old || (flows[young->flow].sched.steering & SEEN_DATA &&
                                        !is_quiet(steering, &flows[old->flow])));
    return spare_old ? &steering->young : &steering->established;
}

/* Ends some of the flows that hold memory, so that new ones still get a stream and a parser. */
static void thin_out_flows(struct steering *steering)
{
    /* Even if it ends none, it changes the order in which they are visited. */
    counter_bump(steering->counters, COUNTER_FLOW_THINNINGS);
    /* As many as came in the last batch, and a share of the rest. */
    size_t count = steering->table.count, wanted = steering->newcomers + count / THINNED_SHARE + 1;
    for (size_t left = MIN_OF(MIN_OF(wanted, count), MOST_THINNED); left; left--) {
        struct flow *flow = next_in(steering, queue_to_thin(steering));
        if (flow->sched.steering & SEEN_DATA) {
            remove_flow(steering, flow, FLOW_END_EVICTED);
            counter_bump(steering->counters, COUNTER_FLOWS_EVICTED);
        } else {
            plan_visit(steering, flow, false);
        }
    }
}

static struct flow *add_flow(struct steering *steering, const struct staged *staged)
{
    struct flow_table *table = &steering->table;
    if (UNLIKELY(table->count >= table->limit) && !evict_a_flow(steering, &staged->packet))
        return NULL;
    struct flow *flow = flow_table_add(table, &staged->key, staged->hash, steering->view->retired);
    flow->sched = (struct sched_flow){0};
    steering->newcomers++;
    plan_visit(steering, flow, false);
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
    end_flow(steering, flow, reused ? FLOW_END_REUSE : FLOW_END_TIMEOUT);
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
        flow->sched.steering = 0;
        flow->syn_sequence = flow_first_syn(packet);
        counter_bump(steering->counters, COUNTER_FLOWS);
        marks |= ITEM_NEW;
    }
    unsigned bits = flow->sched.steering;
    if (UNLIKELY(((bits & (SEEN_DATA | SEEN_GREETING)) != SEEN_DATA) &
                 (packet->payload_length > 0) & (packet->protocol == IP_TCP))) {
        if (!(bits & SEEN_DATA) &&
            ftp_pairs_find(&steering->ftp_pairs, &staged->key, steering->now))
            marks |= ITEM_ANNOUNCED;
        bits |= ftp_may_control(packet) ? SEEN_GREETING : 0;
        if (bits & SEEN_GREETING)
            ftp_pairs_watch(&steering->ftp_pairs, &staged->key, packet, steering->now);
    }
    marks |= bits & SEEN_GREETING ? ITEM_CONTROL : 0;
    flow->sched.steering = flow_bits_after(bits, packet, staged->side) & 0x7f;
    flow->last_seen = steering->now;
    return marks;
}

static unsigned order_ftp(struct steering *steering, const struct flow_key *key, unsigned marks,
                          uint8_t worker)
{
    struct ftp_pair *pair = ftp_pairs_find(&steering->ftp_pairs, key, steering->now);
    if (!pair)
        return marks & ~(unsigned)ITEM_CONTROL;
    if (marks & ITEM_ANNOUNCED && ftp_pair_is_behind(pair, steering->view, worker))
        marks |= ITEM_WAITS;
    if (marks & ITEM_CONTROL)
        ftp_pair_note(pair, steering->view, worker);
    return marks;
}

static inline struct flow *find_flow(const struct flow_table *table, const struct staged *staged)
{
    /* A flow that was removed since the guess still has its key, and no steering bits. */
    struct flow *guess = &table->flows[staged->guess];
    if (LIKELY(guess->sched.steering && memcmp(&guess->key, &staged->key, sizeof guess->key) == 0))
        return guess;
    return flow_table_find(table, &staged->key, staged->hash);
}

static inline void steer_packet(struct steering *steering, const struct staged *staged)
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
        marks = order_ftp(steering, &staged->key, marks, placement.worker);
    struct item *item = add_item(steering, flow, placement, weight);
    item->packet = *packet;
    item->marks |= (uint8_t)marks;
}

static inline uint64_t tenant_of(const struct steering *steering, const struct staged *staged)
{
    const uint16_t *vlans = staged->packet.vlans;
    return steering->tenants ? (uint64_t)staged->vni << 32 | (uint64_t)vlans[1] << 16 | vlans[0]
                             : 0;
}

static inline void find_key(struct steering *steering, struct staged *staged)
{
    staged->vni = steering->decoder.vni;
    staged->hash = staged->guess = 0;
    if (LIKELY(staged->packet.ip_version)) {
        staged->side = key_of(&staged->packet, tenant_of(steering, staged), &staged->key);
        staged->hash = flow_table_hash(&steering->table, &staged->key);
    }
}

static void steer_inner_layers(struct steering *steering, struct staged outer, unsigned layers);

static void steer_subframes(struct steering *steering, struct staged aggregate, unsigned layers)
{
    struct staged inner;
    while (packet_take_subframe(&steering->decoder, &aggregate.packet, &inner.packet)) {
        if (!inner.packet.ip_version)
            continue;
        if (steering->inner_packets >= MOST_SUBPACKETS) {
            counter_bump(steering->counters, COUNTER_IEEE80211_TOO_MANY_SUBFRAMES);
            continue;
        }
        steering->inner_packets++;
        steering->decoder.vni = aggregate.vni;
        find_key(steering, &inner);
        steer_packet(steering, &inner);
        steer_inner_layers(steering, inner, layers);
    }
}

/* What a tunnel carries, or a fragment completes, is steered as a packet of the same frame. */
static void steer_inner_layers(struct steering *steering, struct staged outer, unsigned layers)
{
    steering->decoder.vni = outer.vni;
    for (; outer.packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL); layers++) {
        if (layers == MOST_LAYERS) {
            counter_bump(steering->counters, COUNTER_TOO_MANY_LAYERS);
            return;
        }
        if (packet_is_aggregate(&outer.packet)) {
            steer_subframes(steering, outer, layers + 1);
            return;
        }
        struct staged inner;
        if (outer.packet.flags & PACKET_FRAGMENT) {
            void *datagram = defrag_add(steering->defrag, &steering->decoder, &outer.packet,
                                        tenant_of(steering, &outer), steering->time, &inner.packet);
            if (!datagram)
                return;
            *ARRAY_PUSH(&steering->batch->datagrams) = datagram;
            counter_add(steering->counters, COUNTER_CAPTURE_TUNNEL_REASSEMBLED,
                        !!(inner.packet.flags & PACKET_TUNNEL));
        } else if (!packet_decode_inner(&steering->decoder, &outer.packet, &inner.packet)) {
            return;
        }
        find_key(steering, &inner);
        steer_packet(steering, &inner);
        steering->inner_packets++;
        outer = inner;
    }
}

static void stage_frames(struct steering *steering)
{
    const struct flow_table *table = &steering->table;
    const struct frame *frames = steering->frames;
    size_t left = (size_t)(steering->frames_end - frames), count = MIN_OF(left, STAGE);
    uint64_t bytes = 0;
    uint32_t fresh = table->used; /* where a new flow is likely to go */
    for (size_t i = 0; i < count; i++) {
        struct staged *staged = &steering->staged[i];
        if (i + FRAMES_AHEAD < left) {
            __builtin_prefetch(frames[i + FRAMES_AHEAD].data + 12);
            __builtin_prefetch(frames[i + FRAMES_AHEAD].data + 56);
        }
        steering->decoder.vni = 0;
        packet_decode(&steering->decoder, &frames[i], &staged->packet);
        find_key(steering, staged);
        __builtin_prefetch(&table->slots[staged->hash & table->mask]);
        bytes += frames[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t guess = flow_table_guess(table, steering->staged[i].hash);
        steering->staged[i].guess = guess;
        __builtin_prefetch(&table->flows[guess ? guess : fresh], 1);
        fresh += !guess;
    }
    counter_add(steering->counters, COUNTER_FRAMES, count);
    counter_add(steering->counters, COUNTER_FRAME_BYTES, bytes);
    steering->frames += count;
    steering->staged_next = 0;
    steering->staged_count = count;
}

static bool end_remaining_flows(struct steering *steering)
{
    struct flow_queue *queues[] = {&steering->established, &steering->young};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        while (flow_queue_peek(queues[i], 0)) {
            if (!has_room(steering))
                return false;
            end_flow(steering, next_in(steering, queues[i]), FLOW_END_SHUTDOWN);
        }
    }
    return true;
}

bool steering_fill(struct steering *steering, struct sched_view *view, struct item_batch *batch)
{
    steering->view = view;
    steering->batch = batch;
    batch->first_frame = steering->frames_steered + 1;
    if (UNLIKELY(view->short_of_memory) && !steering->ending)
        thin_out_flows(steering);
    steering->newcomers = 0;
    for (;;) {
        if (steering->staged_next == steering->staged_count) {
            if (steering->frames == steering->frames_end)
                break;
            stage_frames(steering);
        }
        const struct staged *staged = &steering->staged[steering->staged_next];
        steering_advance_clock(steering, staged->packet.time);
        if ((UNLIKELY(steering->now >= steering->next_visit) && !visit_due_flows(steering)) ||
            !has_room(steering))
            return true;
        steer_packet(steering, staged);
        if (UNLIKELY(staged->packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL))) {
            steering->inner_packets = 0;
            steer_inner_layers(steering, *staged, 0);
        }
        steering->staged_next++;
        steering->frames_steered++;
    }
    return steering->ending ? !end_remaining_flows(steering) : !visit_due_flows(steering);
}

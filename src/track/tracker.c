/* From an item to its jobs: what all protocols have in common. */
#include "tracker.h"
#include "sounder/file.h"

#include <stdlib.h>

enum { FLOW_START_BYTES = 2 << 10, PREFETCHED_PAYLOAD = 1536 };

struct tracker *tracker_new(struct tracking *tracking, struct pool *pool, struct counters *counters,
                            struct job_sink *sink)
{
    struct tracker *tracker = must_allocate_aligned(1, sizeof *tracker);
    tracker->tracking = tracking;
    tracker->sink = sink;
    tracker->counters = counters;
    tracker->streams = (struct stream_context){.pool = pool, .counters = counters};
    app_init(tracker);
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    for (enum app app = 0; app < APP_COUNT; app++)
        if (tracker->thread_state[app])
            protocol_table[app]->free_thread_state(tracker->thread_state[app]);
    file_magic_free(tracker->proto.magic);
    arena_free(&tracker->scratch);
    free(tracker->streams.debts.items);
    free(tracker);
}

void tracker_set_bypass(struct tracker *tracker, struct bypass *bypass)
{
    tracker->bypass = bypass && bypass->mode != BYPASS_NEVER ? bypass : NULL;
}

void tracker_set_needs(struct tracker *tracker, const struct track_needs *needs)
{
    tracker->shed_after = needs->shed_after;
    tracker->audits = needs->audits;
    tracker->digests = needs->digests;
    tracker->owes_bytes = needs->digests && !tracker->tracking->in_line;
    tracker->all_flow_ends = needs->all_flow_ends;
    tracker->home_net = needs->home_net;
    tracker->long_matches = needs->long_matches;
    app_set_needs(tracker, needs);
}

static inline uint8_t fragment_fact(const struct packet *packet)
{
    return packet && packet->flags & PACKET_REASSEMBLED ? FACT_REASSEMBLED : FACT_NOT_REASSEMBLED;
}

static inline uint32_t stream_size(const struct flow_track *track, unsigned side)
{
    if (!(track->state & TRACK_HAS_BASE << side))
        return 0;
    /* Not a conditional expression: GCC 14.2 makes that a product, which always reads `session`. */
    if (!(track->state & TRACK_SESSION))
        return 1;
    return 1 + (uint32_t)track->session->halves[side].highest;
}

void tracker_begin_job(struct tracker *tracker, unsigned side, struct job *job)
{
    const struct flow_track *track = tracker->track;
    const struct packet *packet = side == tracker->side ? tracker->packet : NULL;
    unsigned client = track->client_side;
    /* Field by field: a compound literal is built on the stack and copied, which stalls. */
    struct sighting *sighting = &job->sighting;
    sighting->packet = packet;
    sighting->key = &tracker->flow->key;
    sighting->totals = &track->totals;
    sighting->message = NULL;
    sighting->time = tracker->packet ? tracker->packet->time : track->totals.last;
    sighting->frame_number = tracker->packet ? tracker->frame_number : 0;
    sighting->stream_sizes[TO_SERVER] = stream_size(track, client);
    sighting->stream_sizes[TO_CLIENT] = stream_size(track, !client);
    sighting->order = tracker->order;
    sighting->anomaly = COUNTER_NONE;
    memset(sighting->audited, 0, sizeof sighting->audited);
    sighting->side = (uint8_t)side;
    sighting->direction = side != client;
    sighting->app = track->app;
    sighting->facts = FACT_FLOW | fragment_fact(packet) |
                      (track->state & TRACK_ESTABLISHED ? FACT_ESTABLISHED : FACT_NOT_ESTABLISHED);
    memcpy(sighting->icmp, track->icmp, sizeof sighting->icmp);
    sighting->history = (struct app_history){0};
    sighting->notes = NULL;
    sighting->parent_id = 0;
    if (UNLIKELY(track->state & TRACK_HISTORY)) {
        sighting->history = track->session->history;
        sighting->parent_id = track->session->parent_id;
    }
    job->payload = (struct slice){0};
    job->window = (struct stream_window){0};
    job->server_port = !packet          ? tracker->flow->key.ports[!client]
                       : side == client ? packet->destination_port
                                        : packet->source_port;
    job->flags = 0;
}

void tracker_send_packet(struct tracker *tracker, unsigned flags, struct slice payload,
                         const struct stream_window *window, uint64_t payload_end)
{
    struct job job;
    tracker_begin_job(tracker, tracker->side, &job);
    bool first = tracker->track->totals.packets[job.sighting.direction] == 1;
    job.sighting.anomaly = tracker->anomaly;
    if (tracker->ends_handshake) {
        job.sighting.facts =
            (uint8_t)(job.sighting.facts & ~FACT_ESTABLISHED) | FACT_NOT_ESTABLISHED;
        tracker->ends_handshake = false;
    }
    if (UNLIKELY(tracker->audits))
        tcp_audit_packet(tracker, &job.sighting);
    job.flags = (uint8_t)(flags | JOB_PACKET | (first ? JOB_FIRST : 0));
    job.payload = payload;
    job.payload_end = payload_end;
    if (window)
        job.window = *window;
    tracker->sink->take(tracker->sink, tracker->flow, &job);
}

void tracker_send_window(struct tracker *tracker, unsigned side, unsigned flags,
                         struct stream_window window)
{
    struct job job;
    tracker_begin_job(tracker, side, &job);
    job.flags = (uint8_t)flags;
    job.window = window;
    if (window.bytes.length)
        tracker->sink->take(tracker->sink, tracker->flow, &job);
}

void tracker_anomaly(struct tracker *tracker, enum counter anomaly)
{
    counter_bump(tracker->counters, anomaly);
    if (!tracker->anomaly)
        tracker->anomaly = (uint16_t)anomaly;
}

/* What the packet at hand adds to its flow's bytes. Suricata leaves out the tunnels around it. */
static inline uint32_t counted_length(const struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    if (UNLIKELY(packet->flags & PACKET_INNER) && tracker->tracking->as_suricata)
        return packet->frame_length - packet->network + 2U * packet->inner_link;
    return packet->frame_length;
}

bool tracker_sheds(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    uint64_t before = tracker->track->totals.bytes[tracker_direction(tracker, tracker->side)] -
                      counted_length(tracker);
    if (before < tracker->shed_after || !packet->payload_length)
        return false;
    counter_bump(tracker->counters,
                 before < FLOW_START_BYTES ? COUNTER_SHED_STARTS : COUNTER_SHED_TAILS);
    guard_object(tracker, OBJECTION_OVERLOAD);
    counter_add(tracker->counters, COUNTER_SHED_BYTES, packet->payload_length);
    tracker_send_packet(tracker, 0, (struct slice){0}, NULL, 0);
    return true;
}

static void run_without_flow(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct flow_key key;
    unsigned side = flow_key_of(packet, 0, &key);
    struct job job = {
        .sighting = {.packet = packet,
                     .key = &key,
                     .time = packet->time,
                     .frame_number = tracker->frame_number,
                     .order = tracker->order,
                     .side = (uint8_t)side,
                     .facts = FACT_NOT_ESTABLISHED | fragment_fact(packet)},
        .payload = packet_payload(packet),
        .server_port = packet->destination_port,
        .flags = JOB_PACKET | JOB_FIRST,
    };
    tracker->sink->take(tracker->sink, NULL, &job);
}

static void begin_flow(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    *tracker->track =
        (struct flow_track){.totals.start = packet->time, .client_side = (uint8_t)tracker->side};
    if (packet->protocol == IP_TCP) {
        counter_bump(tracker->counters, COUNTER_FLOWS_TCP);
        tcp_begin(tracker);
    } else if (packet->protocol == IP_UDP) {
        counter_bump(tracker->counters, COUNTER_FLOWS_UDP);
    } else if (packet_is_icmp(packet)) {
        counter_bump(tracker->counters,
                     packet->ip_version == 4 ? COUNTER_FLOWS_ICMP4 : COUNTER_FLOWS_ICMP6);
        memcpy(tracker->track->icmp, packet->frame + packet->transport,
               sizeof tracker->track->icmp);
    }
    bool at_home =
        address_set_has(tracker->home_net, packet_destination(packet), packet->ip_version) ||
        address_set_has(tracker->home_net, packet_source(packet), packet->ip_version);
    counter_add(tracker->counters, COUNTER_FLOWS_HOME_NET, at_home);
}

static void end_flow(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    struct session *session = tracker_session(tracker);
    /* So ends each flow of a flood. */
    if (!tracker->all_flow_ends && !session && !track->commit && track->app != APP_FAILED)
        return;
    bool tcp = tracker->flow->key.protocol == IP_TCP;
    if (session && tcp) {
        bypass_end(tracker);
        tcp_end(tracker);
    } else if (session) {
        app_close(tracker);
    }
    uint32_t *replies = &track->totals.packets[TO_CLIENT];
    *replies += MIN_OF(track->early_errors, UINT32_MAX - *replies);
    struct job job;
    tracker_begin_job(tracker, track->client_side, &job);
    job.flags = JOB_FLOW_END;
    job.record = tracker_record(tracker);
    if (track->app == APP_FAILED)
        counter_bump(tracker->counters,
                     counter_of_tally(tcp ? TALLY_TCP_FLOWS : TALLY_UDP_FLOWS, APP_FAILED));
    if (session)
        pool_give(tracker->streams.pool, session, tcp ? TCP_SESSION_SIZE : sizeof *session);
    track->state &= (uint16_t) ~(TRACK_SESSION | TRACK_HISTORY);
    tracker->sink->take(tracker->sink, tracker->flow, &job);
}

static inline bool check_checksums(struct tracker *tracker)
{
    if (tracker->tracking->checksums == CHECKSUMS_IGNORED ||
        packet_checksums_valid(tracker->packet))
        return true;
    counter_bump(tracker->counters, COUNTER_BAD_CHECKSUM);
    return false;
}

static inline void count_packet(struct tracker *tracker)
{
    struct flow_totals *totals = &tracker->track->totals;
    enum direction direction = tracker_direction(tracker, tracker->side);
    totals->last = MAX_OF(totals->last, tracker->packet->time);
    totals->packets[direction] += totals->packets[direction] < UINT32_MAX;
    totals->bytes[direction] += counted_length(tracker);
}

/* Much depends on which packet is a side's first, so errors before that are added at the end. */
static void take_error_about_flow(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    enum direction direction = tracker_direction(tracker, tracker->side);
    if (track->totals.packets[direction]) {
        count_packet(tracker);
    } else if (direction == TO_CLIENT && track->early_errors < UINT8_MAX) {
        track->early_errors++;
        track->totals.bytes[direction] += counted_length(tracker);
    }
    run_without_flow(tracker);
}

void tracker_take_packet(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct flow_track *track = tracker->track;
    count_packet(tracker);
    if (UNLIKELY(tracker->bypass) && track->state & TRACK_ENCRYPTED)
        bypass_follow(tracker);

    bool valid = check_checksums(tracker);
    if (UNLIKELY(!valid) && tracker->tracking->checksums == CHECKSUMS_STRICT) {
        counter_bump(tracker->counters, COUNTER_BAD_CHECKSUM_SKIPPED);
        guard_object(tracker, OBJECTION_STREAM_ERROR);
        tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    } else if (LIKELY(packet->protocol == IP_TCP)) {
        tcp_packet(tracker, valid);
    } else {
        if (track->totals.packets[TO_SERVER] && track->totals.packets[TO_CLIENT])
            track->state |= TRACK_ESTABLISHED;
        if (UNLIKELY(tracker->shed_after != UINT64_MAX) && tracker_sheds(tracker))
            return;
        if (packet->protocol == IP_UDP && packet->payload_length)
            app_datagram(tracker);
        else
            tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    }
}

static inline const uint8_t *header_copy_of(const struct digests *digests,
                                            const struct packet *packet, uint64_t frame_number)
{
    const struct digest *digest = digests_find(digests, packet, frame_number);
    return digest && digest->flags & DIGEST_PLAIN ? digest->header : NULL;
}

void tracker_run(struct tracker *tracker, const struct item *item, uint32_t order,
                 uint64_t frame_number)
{
    const struct packet *packet = &item->packet;
    tracker->item = item;
    tracker->packet = packet;
    tracker->header_copy =
        UNLIKELY(tracker->digests) ? header_copy_of(tracker->digests, packet, frame_number) : NULL;
    tracker->order = order;
    tracker->frame_number = frame_number;
    if (UNLIKELY(packet->flags & PACKET_CUT))
        counter_bump(tracker->counters, COUNTER_PACKETS_CUT);
    if (UNLIKELY(!item->flow)) {
        run_without_flow(tracker);
        return;
    }
    struct flow_track *track = &item->flow->track;
    tracker->flow = item->flow;
    tracker->track = track;
    tracker->side = item->marks & ITEM_SIDE;
    tracker->anomaly = COUNTER_NONE;
    tracker->streams.pages_are_shared = item->marks & ITEM_SPREAD && !tracker->owes_bytes;
    if (UNLIKELY(item->marks & ITEM_QUOTES)) {
        take_error_about_flow(tracker);
        return;
    }
    if (UNLIKELY(item->marks & ITEM_NO_PACKET)) {
        tracker->packet = NULL;
        if (track->state & TRACK_OVERTAKERS)
            tcp_order_flush(tracker, item->ends);
        if (item->ends)
            end_flow(tracker);
        else if (track->state & TRACK_SESSION)
            tcp_wake(tracker);
        return;
    }
    if (item->marks & ITEM_NEW)
        begin_flow(tracker);
    if (packet->protocol == IP_TCP &&
        UNLIKELY(track->state & TRACK_OVERTAKERS ||
                 tcp_acknowledged_ahead(track, !tracker->side, tracker_acknowledged(tracker)) >
                     0) &&
        !tracker->tracking->in_line)
        tcp_order_packet(tracker);
    else
        tracker_take_packet(tracker);
}

struct slice tracker_owed_before(const struct tracker *tracker, const struct job *job)
{
    return job->window.bytes.length
               ? stream_owed_before(&half_of(tracker, job->sighting.side)->stream,
                                    &tracker->streams)
               : (struct slice){0};
}

void tracker_fill_window(struct tracker *tracker, const struct job *job)
{
    if (job->window.bytes.length)
        tracker_filled_stream(tracker, job->sighting.side);
}

void tracker_fill_streams(struct tracker *tracker)
{
    streams_pay_all(&tracker->streams);
}

bool tracker_is_past_depth(const struct tracker *tracker)
{
    const struct session *session = tracker_session(tracker);
    return session && tracker->flow->key.protocol == IP_TCP &&
           (session->halves[0].stopped || session->halves[1].stopped);
}

static const struct session *session_of(const struct item *item)
{
    if (!item->flow || item->marks & ITEM_NEW || !(item->flow->track.state & TRACK_SESSION))
        return NULL;
    return item->flow->track.session;
}

bool tracker_parses(const struct item *item)
{
    return item->flow && (item->marks & ITEM_NEW || item->flow->track.app != APP_FAILED);
}

void tracker_prefetch(const struct item *later, const struct item *sooner)
{
    const struct session *session = session_of(later);
    if (session) {
        size_t size = later->packet.protocol == IP_UDP ? 1 : TCP_SESSION_SIZE;
        for (size_t at = 0; at < size + CACHE_LINE - 1; at += CACHE_LINE)
            __builtin_prefetch((const char *)session + at, 1);
    }
    if (later->flow)
        __builtin_prefetch(later->flow->track.commit);
    session = sooner->packet.payload_length ? session_of(sooner) : NULL;
    if (session) {
        __builtin_prefetch(session->parser, 1);
        if (sooner->packet.protocol == IP_TCP)
            stream_prefetch(&session->halves[sooner->marks & ITEM_SIDE].stream,
                            sooner->packet.payload_length);
    }
}

void tracker_prefetch_payload(const struct item *item)
{
    if (!item->flow || item->flow->track.state & TRACK_ENCRYPTED || !item->packet.payload_length)
        return;
    struct slice payload = slice_head(packet_payload(&item->packet), PREFETCHED_PAYLOAD);
    for (size_t at = CACHE_LINE / 2; at < payload.length; at += CACHE_LINE)
        __builtin_prefetch(payload.data + at);
}

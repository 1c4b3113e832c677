/*
 * TCP's data: which bytes join the stream. A segment that does not
 * join it is inspected as a packet by every rule, so no bytes go unseen. FIN and RST end nothing
 * that could hide later data, since the receiver may have ignored them. A segment that it may
 * have ignored is suspect: that waits for its acknowledgement, and yields to any other.
 */
#include "tracker.h"

enum {
    TIMESTAMP_OPTION = 8,
    QUIET_SECONDS = 5,
    PACKETS_WITHOUT_REPLY = 32, /* more than a first window */
};

bool tcp_open_session(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    struct session *session = pool_zeroed(tracker->streams.pool, TCP_SESSION_SIZE);
    counter_bump(tracker->counters, session ? COUNTER_TCP_SESSIONS : COUNTER_STREAM_MEMCAP);
    if (!session) {
        guard_object(tracker, OBJECTION_SESSION_MEMCAP);
        return false;
    }
    for (unsigned side = 0; side < 2; side++)
        session->halves[side].stream.base = track->bases[side];
    track->session = session;
    track->state |= TRACK_SESSION;
    return true;
}

/* Tries the rules that wait for the end of a message, since more bytes could undo their match. */
static void settle(struct tracker *tracker, unsigned side, unsigned flags)
{
    struct half *half = half_of(tracker, side);
    if (flags & JOB_STREAM_END)
        sweep_at_end(tracker, side);
    struct stream_window window = stream_window(&half->stream, half->newest);
    window.fresh = (uint32_t)window.bytes.length;
    tracker_send_window(tracker, side, JOB_SETTLED | flags, window);
    half->unsettled = false;
}

static void stop_stream(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    settle(tracker, side, JOB_STREAM_END);
    app_finish(tracker, side);
    half->stopped = true;
    stream_release(&half->stream, tracker->streams.pool);
}

static void parse(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    if (app_parse_stream(tracker, side)) {
        if (half->unsettled)
            settle(tracker, side, 0);
        stream_end_chunk(&half->stream);
        half->message_start = half->stream.next;
        half->body_inspected = false;
    }
}

/* Appends bytes that are in order, and has them inspected: with the packet at hand if `whole`. */
static void deliver(struct tracker *tracker, unsigned side, struct slice data, bool pushed,
                    bool whole)
{
    struct half *half = half_of(tracker, side), *other = half_of(tracker, !side);
    if (UNLIKELY(other->unsettled))
        settle(tracker, !side, 0);
    bool owes = UNLIKELY(tracker->owes_bytes) && whole && !tracker->track->session->parser &&
                tracker->packet == &tracker->item->packet;
    if (UNLIKELY(
            !(owes ? stream_append_owed : stream_append)(&half->stream, &tracker->streams, data))) {
        half->whole_since = half->stream.next;
        app_gap(tracker, side, half->stream.next);
        if (whole)
            tracker_send_packet(tracker, 0, data, NULL, 0);
        return;
    }
    counter_add(tracker->counters, COUNTER_TCP_BYTES, data.length);
    half->newest = (uint32_t)data.length;
    struct stream_window window = stream_window(&half->stream, data.length);
    if (app_is_undecided(tracker, half) && app_recognise_stream(tracker, side)) {
        /* The protocol's own rules have not seen what came before it was known. */
        window.fresh = 0;
        struct stream_window earlier = stream_window(&other->stream, other->newest);
        earlier.fresh = 0;
        tracker_send_window(tracker, !side, JOB_SETTLED, earlier);
        parse(tracker, !side);
    } else if (UNLIKELY(!half->opening.recognised) && tracker->track->app > APP_FAILED) {
        app_compare_opening(tracker, side, data);
    }
    half->unsettled = !pushed && half->stream.next - half->stream.chunk_start < STREAM_CHUNK;
    unsigned flags = half->unsettled ? 0 : JOB_SETTLED;
    if (whole)
        tracker_send_packet(tracker, flags | JOB_STREAMED, data, &window, 0);
    else
        tracker_send_window(tracker, side, flags, window);
    sweep_after_data(tracker, side, pushed);
    parse(tracker, side);
}

void tcp_deliver_held(struct tracker *tracker, unsigned side, const struct early_segment *held)
{
    struct half *half = half_of(tracker, side);
    deliver(tracker, side, held->data, held->pushed, false);
    stream_drop_held(&half->stream, tracker->streams.pool);
    half->hole_noticed = 0;
    if (!half->stream.backlog)
        half->unheard_since = 0;
}

static bool is_due(const struct tracker *tracker, unsigned side, const struct early_segment *held)
{
    const struct half *half = half_of(tracker, side);
    bool one_sided = !tracker->track->tcp_flags[!side];
    return held->offset == half->stream.next &&
           (!held->suspect || half->acknowledged > held->offset || one_sided);
}

static bool is_within_store_depth(const struct tracker *tracker, const struct half *half)
{
    return tracker->proto.storage.apps & APP_BIT(tracker->track->app) &&
           half->stream.next < tracker->proto.config->store_depth;
}

void tcp_catch_up(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    struct early_segment held;
    while (half->stream.backlog && !(tracker->track->state & TRACK_ENCRYPTED) &&
           stream_first_held(&half->stream, &held) && is_due(tracker, side, &held))
        tcp_deliver_held(tracker, side, &held);
    bool encrypted = tracker->track->state & TRACK_ENCRYPTED;
    /* One SMB session carries many files and calls, so as in Suricata it has no depth. */
    bool may_repeat = tracker->tracking->in_line && tracker->track->tcp_flags[!side];
    bool deep = half->stream.next >= tracker->tracking->depth &&
                (!may_repeat || half->acknowledged >= tracker->tracking->depth) &&
                !(tracker->past_depth & APP_BIT(tracker->track->app)) &&
                !is_within_store_depth(tracker, half);
    /* Stream rules have not seen the segments that wait, so those join even past the depth. */
    if (LIKELY(!encrypted && !deep) || half->stopped ||
        (!encrypted && stream_held_segments(&half->stream)))
        return;
    tracker->proto.cut_off = true;
    stop_stream(tracker, side);
    if (!encrypted) {
        counter_bump(tracker->counters, COUNTER_TCP_DEPTH_REACHED);
        tcp_audit_note(tracker, COUNTER_AUDIT_REASSEMBLY_DEPTH_REACHED);
        tracker->track->state |= tracker->tracking->bypasses ? TRACK_BYPASSED : 0;
    }
    if (tracker->track->state & (TRACK_ENCRYPTED | TRACK_BYPASSED) &&
        !half_of(tracker, !side)->stopped)
        stop_stream(tracker, !side);
    tracker->proto.cut_off = false;
}

void tcp_skip_to(struct tracker *tracker, unsigned side, uint64_t offset)
{
    struct half *half = half_of(tracker, side);
    settle(tracker, side, JOB_STREAM_END);
    app_gap(tracker, side, offset);
    tcp_audit_note(tracker, COUNTER_AUDIT_REASSEMBLY_SEQ_GAP);
    stream_skip_to(&half->stream, tracker->streams.pool, offset);
    half->whole_since = offset;
}

/* Both ends agree that `side` has finished. Its flow lives on for a while, and needs no page. */
static void close_half(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    app_finish(tracker, side);
    bool may_be_parsed = tracker->track->app == APP_UNKNOWN && !half_of(tracker, !side)->has_fin;
    if (half->stream.page && !may_be_parsed) {
        settle(tracker, side, JOB_STREAM_END);
        stream_skip_to(&half->stream, tracker->streams.pool, half->stream.next);
    }
}

static void close_if_agreed(struct tracker *tracker, unsigned side)
{
    const struct half *half = half_of(tracker, side);
    if (UNLIKELY(half->has_fin) && half->acknowledged > half->fin_at &&
        half->stream.next == half->fin_at)
        close_half(tracker, side);
}

/* Whether the packet at hand brings its sender's next bytes, but for some that are lost. */
static bool is_answer(const struct tracker *tracker)
{
    const struct half *own = half_of(tracker, tracker->side);
    int64_t start = stream_offset(&own->stream, tracker_sequence(tracker));
    return tracker->packet->payload_length && start >= (int64_t)own->stream.next &&
           start <= (int64_t)MAX_OF(own->stream.next, own->acknowledged);
}

static void follow_acknowledgement(struct tracker *tracker)
{
    unsigned side = !tracker->side;
    struct half *half = half_of(tracker, side);
    int64_t offset = stream_offset(&half->stream, tracker_acknowledged(tracker));
    if (offset > (int64_t)half->acknowledged)
        half->acknowledged = (uint64_t)offset;
    half->last_acknowledged = (uint32_t)offset;
    half->unheard_since = 0;
    if (UNLIKELY(half->unconfirmed || half->presumed))
        tcp_confirm_loss(tracker, half);
    if (UNLIKELY(half->stream.backlog || offset > (int64_t)half->stream.next) &&
        tracker->track->state & TRACK_ESTABLISHED) {
        bool answered = is_answer(tracker);
        tcp_catch_up(tracker, side);
        tcp_give_up_lost_holes(tracker, side, answered);
        if (answered)
            tcp_give_up_tail(tracker, side);
    }
    sweep_acknowledged(tracker, side);
    close_if_agreed(tracker, side);
}

/* The flags for a packet that repeats bytes before the stream's position. */
static unsigned judge_repeat(struct tracker *tracker, struct half *half, int64_t offset,
                             struct slice repeated)
{
    counter_bump(tracker->counters, COUNTER_TCP_RETRANSMISSIONS);
    bool keep_alive =
        tracker->packet->payload_length == 1 && offset + 1 == (int64_t)half->stream.next;
    if (offset < (int64_t)half->whole_since) {
        if (!keep_alive)
            tracker_anomaly(tracker, COUNTER_STREAM_BEFORE_BASE);
        half->unconfirmed -= (uint32_t)MIN_OF(half->unconfirmed, repeated.length);
        return 0;
    }
    enum stream_repeat repeat =
        stream_compare(tracker_filled_stream(tracker, tracker->side), (uint64_t)offset, repeated);
    if (repeat == REPEAT_DIFFERENT && !keep_alive)
        tracker_anomaly(tracker, COUNTER_STREAM_OVERLAP);
    return repeat == REPEAT_DIFFERENT ? 0 : JOB_STREAMED | (repeat == REPEAT_SAME ? 0 : JOB_APART);
}

/* A segment that is not simply the next one. */
static void take_irregular(struct tracker *tracker, struct half *half, int64_t offset, bool pushed,
                           bool suspect)
{
    struct slice payload = packet_payload(tracker->packet);
    int64_t next = (int64_t)half->stream.next, end = offset + (int64_t)payload.length;
    struct slice repeated = slice_head(payload, (size_t)MAX_OF(next - offset, 0));
    unsigned flags = repeated.length ? judge_repeat(tracker, half, offset, repeated) : JOB_STREAMED;
    if (end > next) {
        const struct flow_key *key = &tracker->flow->key;
        struct early_segment segment = {(uint64_t)MAX_OF(offset, next), offset,
                                        slice_from(payload, repeated.length), pushed, suspect};
        enum stream_hold held =
            stream_hold(&half->stream, &tracker->streams, &segment,
                        tracking_policy_for(tracker->tracking, key->addresses[!tracker->side],
                                            key->ip_version));
        if (held == HOLD_CONFLICT)
            tracker_anomaly(tracker, COUNTER_STREAM_OVERLAP);
        if (held != HOLD_KEPT) {
            guard_object(tracker, OBJECTION_STREAM_ERROR);
            flags = 0;
        } else if (offset > next || suspect) {
            flags |= JOB_APART;
        }
        counter_add(tracker->counters, COUNTER_TCP_OUT_OF_ORDER, offset > next);
    }
    tracker_send_packet(tracker, flags, payload, NULL, (uint64_t)MAX_OF(end, 0));
}

static bool has_stale_timestamp(const struct tracker *tracker, struct half *half, bool in_order)
{
    const struct packet *packet = tracker->packet;
    const uint8_t *options = tracker_tcp_header(tracker) + 20;
    struct slice value;
    if (packet->payload - packet->transport >= 32 && load_be32(options) == 0x0101080a)
        value = slice_of(options + 4, 8); /* the layout that nearly every stack sends */
    else if (packet->payload - packet->transport == 20 ||
             !packet_tcp_option(packet, TIMESTAMP_OPTION, &value) || value.length != 8)
        return false;
    uint32_t timestamp = load_be32(value.data);
    if (half->has_timestamp && (int32_t)(timestamp - half->timestamp) < 0)
        return true;
    if (in_order) {
        half->timestamp = timestamp;
        half->has_timestamp = true;
    }
    return false;
}

/*
 * The receiver drops a segment whose timestamp is older than the last one's, or whose checksum is
 * wrong, and may drop a SYN's data. Offloads make all checksums of a sender wrong, so only one
 * among right ones is suspect.
 */
static bool is_suspect(struct tracker *tracker, struct half *half, bool in_order,
                       bool checksum_valid)
{
    if (UNLIKELY(!checksum_valid) && tracker->track->state & TRACK_GOOD_CHECKSUM << tracker->side)
        tracker_anomaly(tracker, COUNTER_STREAM_BAD_CHECKSUM);
    else if (UNLIKELY(has_stale_timestamp(tracker, half, in_order)))
        tracker_anomaly(tracker, COUNTER_STREAM_STALE_TIMESTAMP);
    else
        return tracker->packet->tcp_flags & TCP_SYN;
    return true;
}

/* Goes on after the furthest segment, whose bytes, or last bytes, are not to be had. */
static void skip_to_highest(struct tracker *tracker, struct half *half)
{
    while (tcp_give_up_hole(tracker, tracker->side))
        continue;
    if (half->highest > half->stream.next)
        tcp_skip_to(tracker, tracker->side, half->highest);
}

static void take_data(struct tracker *tracker, bool checksum_valid)
{
    const struct packet *packet = tracker->packet;
    struct half *half = half_of(tracker, tracker->side);
    struct slice payload = packet_payload(packet);
    unsigned flags = packet->tcp_flags;
    if (UNLIKELY(half->presumed))
        tcp_reopen_hole(tracker, tracker_sequence(tracker));
    int64_t offset = stream_offset(&half->stream, tracker_sequence(tracker) + !!(flags & TCP_SYN));
    int64_t next = (int64_t)half->stream.next, end = offset + (int64_t)payload.length;
    bool in_window = offset <= MAX_OF(next, (int64_t)half->acknowledged) + WIDEST_WINDOW &&
                     offset >= next - WIDEST_WINDOW && !(flags & TCP_SYN && offset);
    if (LIKELY(in_window) && end > (int64_t)half->highest)
        half->highest = (uint64_t)end;
    half->overdue = false;
    if (UNLIKELY(tracker->shed_after != UINT64_MAX) && in_window &&
        !(tracker->track->state & TRACK_ENCRYPTED) && tracker_sheds(tracker)) {
        skip_to_highest(tracker, half);
        return;
    }
    bool in_line = tracker->tracking->in_line;
    if (UNLIKELY(in_line) && in_window && !guard_admits(tracker, half, offset, checksum_valid)) {
        tracker_send_packet(tracker, 0, payload, NULL, 0);
        return;
    }
    if (half->stopped || UNLIKELY(!in_window)) {
        if (!in_window && !half->stopped)
            guard_object(tracker, OBJECTION_STREAM_ERROR);
        if (!in_window)
            tracker_anomaly(tracker, COUNTER_STREAM_OUT_OF_WINDOW);
        else
            half->stream.next = half->highest;
        if (tracker->track->state & TRACK_ENCRYPTED) {
            counter_add(tracker->counters, COUNTER_APP_ENCRYPTED_BYTES, payload.length);
            payload.length = 0;
        } else if (tracker->track->state & TRACK_BYPASSED) {
            counter_add(tracker->counters, COUNTER_TCP_BYPASSED_BYTES, payload.length);
            payload.length = 0;
        }
        tracker_send_packet(tracker, 0, payload, NULL, 0);
        return;
    }
    if (UNLIKELY(flags & TCP_URG))
        tracker_anomaly(tracker, COUNTER_STREAM_URGENT);
    if (UNLIKELY(half->has_fin) && end > (int64_t)half->fin_at) {
        tracker_anomaly(tracker, COUNTER_STREAM_DATA_AFTER_END);
        half->has_fin = false;
        app_resume(tracker, tracker->side);
    }
    bool suspect =
        end > next && is_suspect(tracker, half, offset <= next, checksum_valid) && !in_line;

    /* Inline, no rule can wait for the sender to pause. */
    bool pushed = flags & (TCP_PSH | TCP_FIN) || in_line;
    bool established = tracker->track->state & TRACK_ESTABLISHED;
    struct early_segment held;
    if (LIKELY(offset == next && !suspect) &&
        (!half->stream.backlog || !stream_first_held(&half->stream, &held) ||
         (int64_t)held.offset >= end))
        deliver(tracker, tracker->side, payload, pushed, true);
    else
        take_irregular(tracker, half, offset, pushed, suspect);
    if (UNLIKELY(packet->flags & PACKET_CUT) && half->highest == half->stream.next &&
        end == (int64_t)half->highest) {
        half->highest += packet_missing_length(packet);
        skip_to_highest(tracker, half);
    }
    if (established) {
        tcp_catch_up(tracker, tracker->side);
        if (UNLIKELY(half->stream.backlog))
            tcp_give_up_lost_holes(tracker, tracker->side, false);
    }
    if (UNLIKELY(in_line) && end > (int64_t)half->stream.next)
        guard_early_segment(tracker, half, (uint64_t)MAX_OF(offset, 0), (uint64_t)end);
}

static void take_end(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct half *half = half_of(tracker, tracker->side);
    int64_t end = stream_offset(&half->stream, tracker_sequence(tracker)) + packet->payload_length;
    if (half->unsettled)
        settle(tracker, tracker->side, 0);
    if (end < (int64_t)half->stream.next || end > (int64_t)half->highest + WIDEST_WINDOW)
        return;
    if (half->has_fin && packet->tcp_flags & TCP_RST && end == (int64_t)half->fin_at + 1)
        return; /* the number between them is the FIN's */
    half->has_fin = true;
    half->fin_at = (uint64_t)end;
    /* Where the other side is never seen, its acknowledgement is not waited for. */
    if (packet->tcp_flags & TCP_FIN && half->stream.next == half->fin_at &&
        !tracker->track->tcp_flags[!tracker->side])
        app_finish(tracker, tracker->side);
}

static void note_one_sided(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    counter_add(tracker->counters, COUNTER_TCP_ONE_SIDED, !(track->state & TRACK_ONE_SIDED));
    track->state |= TRACK_ONE_SIDED;
}

void tcp_packet(struct tracker *tracker, bool checksum_valid)
{
    const struct packet *packet = tracker->packet;
    struct flow_track *track = tracker->track;
    unsigned flags = packet->tcp_flags, side = tracker->side;
    const unsigned steady = TRACK_ESTABLISHED | TRACK_HAS_BASE | TRACK_HAS_BASE << 1;
    track->tcp_flags[side] |= (uint8_t)flags;
    if (UNLIKELY((track->state & steady) != steady || flags & TCP_SYN))
        tcp_follow_handshake(tracker);
    if (UNLIKELY(tracker->tracking->in_line))
        guard_handshake(tracker);
    if (track->state & TRACK_SESSION && !packet->payload_length && !(flags & TCP_SYN))
        tcp_note_claim(tracker);
    if (track->state & TRACK_SESSION && flags & TCP_ACK && !(flags & TCP_RST)) {
        follow_acknowledgement(tracker);
        if (UNLIKELY(half_of(tracker, side)->stream.backlog) && track->state & TRACK_ESTABLISHED)
            tcp_catch_up(tracker, side); /* the data of its SYN */
    }

    if (!packet->payload_length) {
        /* It still counts as a reset, since RFC 7323 exempts those from the test. */
        if (UNLIKELY(flags & TCP_RST) && track->state & TRACK_SESSION &&
            has_stale_timestamp(tracker, half_of(tracker, side), false))
            tracker_anomaly(tracker, COUNTER_STREAM_STALE_TIMESTAMP);
        tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    } else if (UNLIKELY(flags & TCP_RST || !(track->state & TRACK_HAS_BASE << side))) {
        if (flags & TCP_RST)
            tracker_anomaly(tracker, COUNTER_STREAM_RST_DATA);
        else
            counter_bump(tracker->counters, COUNTER_TCP_NOT_PICKED_UP);
        tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    } else if (UNLIKELY(!(track->state & TRACK_SESSION)) && tcp_is_unanswered(tracker)) {
        counter_add(tracker->counters, COUNTER_TCP_UNANSWERED_BYTES, packet->payload_length);
        tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    } else if (LIKELY(track->state & TRACK_SESSION) || tcp_open_session(tracker)) {
        counter_bump(tracker->counters, COUNTER_TCP_SEGMENTS);
        if (UNLIKELY(tracker->item->marks & ITEM_ANNOUNCED))
            app_recognise_announced(tracker);
        if (UNLIKELY(!half_of(tracker, side)->highest))
            tcp_check_start(tracker);
        take_data(tracker, checksum_valid);
        if (UNLIKELY(!track->tcp_flags[!side]) &&
            track->totals.packets[tracker_direction(tracker, side)] >= PACKETS_WITHOUT_REPLY)
            note_one_sided(tracker);
    } else {
        tracker_send_packet(tracker, 0, packet_payload(packet), NULL, 0);
    }
    if (checksum_valid)
        track->state |= (uint16_t)(TRACK_GOOD_CHECKSUM << side);
    if (UNLIKELY(flags & (TCP_FIN | TCP_RST))) {
        counter_add(tracker->counters, COUNTER_TCP_RESETS, !!(flags & TCP_RST));
        if (track->state & TRACK_SESSION)
            take_end(tracker);
    }
}

void tcp_wake(struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    if (!(track->state & TRACK_ESTABLISHED))
        return;
    for (unsigned turn = 0; turn < 2; turn++) {
        unsigned side = track->client_side ^ turn;
        uint64_t before = half_of(tracker, side)->stream.next;
        tcp_give_up_lost_holes(tracker, side, false);
        if (tracker_now(tracker) > track->totals.last + MIRROR_LAG_NANOSECONDS)
            tcp_give_up_tail(tracker, side);
        if (half_of(tracker, side)->stream.next != before)
            close_if_agreed(tracker, side);
        if (tracker_now(tracker) > track->totals.last + QUIET_SECONDS * 1000000000ULL)
            sweep_quiet(tracker, side);
    }
}

void tcp_end(struct tracker *tracker)
{
    unsigned client = tracker->track->client_side;
    if (!tracker->track->tcp_flags[0] || !tracker->track->tcp_flags[1])
        note_one_sided(tracker);
    for (unsigned turn = 0; turn < 2; turn++)
        tcp_give_up_all(tracker, client ^ turn);
    for (unsigned turn = 0; turn < 2; turn++)
        stop_stream(tracker, client ^ turn);
    app_close(tracker);
    for (unsigned side = 0; side < 2; side++)
        tracker_filled_stream(tracker, side); /* no debt may outlive it */
    counter_bump(tracker->counters, COUNTER_TCP_SESSIONS_ENDED);
}

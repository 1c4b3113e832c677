/* Recognising a flow's protocol, and running its parser. */
#include "tracker.h"

enum {
    MOST_SWITCHES = 8,
    /* How long a flow that one side has filled with unknown bytes waits for the other to speak. */
    UNKNOWN_PATIENCE_BYTES = 64 << 10,
};

static struct tracker *tracker_of(struct proto_context *context)
{
    return (struct tracker *)context;
}

static bool over_tcp(const struct tracker *tracker)
{
    return tracker->flow->key.protocol == IP_TCP;
}

static struct stream_window newest_window(const struct tracker *tracker, unsigned side)
{
    const struct half *half = &tracker->track->session->halves[side];
    return stream_window(&half->stream, half->newest);
}

static void deliver(struct proto_context *context, const struct message *message)
{
    struct tracker *tracker = tracker_of(context);
    unsigned side = tracker->track->client_side ^ message->direction;
    struct job job;
    tracker_begin_job(tracker, side, &job);
    job.sighting.message = message;
    job.sighting.app = message->app;
    if (over_tcp(tracker))
        job.window = newest_window(tracker, side);
    else if (job.sighting.packet)
        job.payload = packet_payload(job.sighting.packet);
    tracker->sink->take(tracker->sink, tracker->flow, &job);
}

static void expect(struct proto_context *context, const struct expectation *expectation)
{
    struct tracker *tracker = tracker_of(context);
    if (tracker->item->marks & ITEM_CONTROL)
        announce(tracker, expectation);
}

void app_init(struct tracker *tracker)
{
    struct proto_context *context = &tracker->proto;
    context->config = tracker->tracking->protocols;
    context->counters = tracker->counters;
    context->pool = tracker->streams.pool;
    context->scratch = &tracker->scratch;
    context->thread_state = tracker->thread_state;
    context->deliver = deliver;
    context->expect = expect;
}

static const struct protocol *begin_call(struct tracker *tracker, unsigned side)
{
    struct proto_context *context = &tracker->proto;
    const struct flow_track *track = tracker->track;
    context->key = &tracker->flow->key;
    context->client_side = track->client_side;
    context->app = track->app;
    context->direction = tracker_direction(tracker, side);
    context->midstream = track->state & TRACK_MIDSTREAM;
    context->unacknowledged = 0;
    if (over_tcp(tracker) && track->tcp_flags[track->client_side] & TCP_ACK) {
        const struct half *server = &track->session->halves[!track->client_side];
        context->unacknowledged = server->parsed - MIN_OF(server->parsed, server->acknowledged);
    }
    context->boundary = context->encrypted = context->switched = false;
    context->unread = (struct slice){0};
    return protocol_table[track->app];
}

static void end_call(struct tracker *tracker)
{
    if (tracker->proto.event_count)
        proto_flush_anomalies(&tracker->proto);
    arena_reset(&tracker->scratch);
}

static void open_parser(struct tracker *tracker, enum app app, const struct expectation *expected)
{
    struct flow_track *track = tracker->track;
    track->app = (uint8_t)app;
    counter_bump(tracker->counters, COUNTER_APP_FLOWS);
    if (!(track->state & TRACK_SESSION)) {
        track->session = pool_zeroed(tracker->streams.pool, sizeof *track->session);
        if (!track->session) {
            counter_bump(tracker->counters, COUNTER_PROTO_MEMCAP);
            return;
        }
        track->state |= TRACK_SESSION;
    }
    const struct protocol *protocol = begin_call(tracker, tracker->side);
    tracker->proto.expectation = expected;
    track->session->parser = protocol->open(&tracker->proto);
    tracker->proto.expectation = NULL;
    if (!track->session->parser)
        counter_bump(tracker->counters, COUNTER_PROTO_MEMCAP);
    end_call(tracker);
}

static void swap_roles(struct flow_track *track)
{
    struct flow_totals old = track->totals;
    track->client_side ^= 1;
    for (unsigned direction = 0; direction < 2; direction++) {
        track->totals.bytes[direction] = old.bytes[!direction];
        track->totals.packets[direction] = old.packets[!direction];
    }
}

/* The protocol of what `side` sent first: APP_UNKNOWN if more bytes are needed. */
static enum app probe_among(struct tracker *tracker, unsigned side, struct slice data,
                            uint64_t candidates)
{
    const struct flow_key *key = &tracker->flow->key;
    bool tcp = over_tcp(tracker);
    const struct probe_input input = {
        .data = data,
        .protocol = key->protocol,
        .direction = tracker_direction(tracker, side),
        .midstream = !tcp || tracker->track->state & TRACK_MIDSTREAM,
        .source_port = key->ports[side],
        .destination_port = key->ports[!side],
    };
    bool undecided = false;
    for (enum app app = APP_FAILED + 1; app < APP_COUNT; app++) {
        const struct protocol *protocol = protocol_table[app];
        if (!(tracker->enabled & candidates & APP_BIT(app)) || !protocol->probe ||
            !(tcp ? protocol->over_tcp : protocol->over_udp))
            continue;
        enum probe_result result = protocol->probe(&input);
        undecided |= result == PROBE_MORE;
        if (result == PROBE_NO || result == PROBE_MORE)
            continue;
        bool reversed = result == (input.direction == TO_SERVER ? PROBE_SERVER : PROBE_CLIENT);
        if (reversed && !input.midstream)
            continue;
        if (reversed)
            swap_roles(tracker->track);
        return app;
    }
    return undecided && tcp && data.length < PROBE_MAX_BYTES ? APP_UNKNOWN : APP_FAILED;
}

static enum app probe(struct tracker *tracker, unsigned side, struct slice data)
{
    return probe_among(tracker, side, data, UINT64_MAX);
}

/* The bytes that no parser has had, as far as the stream still has them. */
static struct slice unparsed(const struct tracker *tracker, unsigned side)
{
    const struct half *half = &tracker->track->session->halves[side];
    struct stream_window window = newest_window(tracker, side);
    return slice_from(window.bytes, half->parsed - MIN_OF(half->parsed, window.start));
}

void app_recognise_announced(struct tracker *tracker)
{
    struct expectation expectation;
    if (tracker->track->app == APP_UNKNOWN && tracker->enabled & APP_BIT(APP_FTP_DATA) &&
        announced(tracker, &expectation))
        open_parser(tracker, APP_FTP_DATA, &expectation);
}

bool app_recognise_stream(struct tracker *tracker, unsigned side)
{
    struct half *halves = tracker->track->session->halves, *half = &halves[side];
    struct slice data = unparsed(tracker, side);
    if (!half->probe_failed && data.length) {
        enum app app = probe(tracker, side, data);
        if (app > APP_FAILED) {
            open_parser(tracker, app, NULL);
            return true;
        }
        half->probe_failed = app == APP_FAILED;
    }
    if (half->probe_failed &&
        (halves[!side].probe_failed || half->stream.next - half->parsed > UNKNOWN_PATIENCE_BYTES))
        tracker->track->app = APP_FAILED;
    return false;
}

void app_gap(struct tracker *tracker, unsigned side, uint64_t offset)
{
    struct session *session = tracker->track->session;
    struct half *half = &session->halves[side];
    if (tracker->track->app == APP_UNKNOWN) {
        if (half->parsed == half->stream.next)
            half->parsed = offset;
        else
            half->probe_failed = true;
        return;
    }
    if (session->parser && !half->parser_finished) {
        const struct protocol *protocol = begin_call(tracker, side);
        if (protocol->gap)
            protocol->gap(session->parser, &tracker->proto, offset - half->parsed);
        end_call(tracker);
    }
    half->parsed = offset;
}

void app_finish(struct tracker *tracker, unsigned side)
{
    struct session *session = tracker->track->session;
    if (!session->parser)
        return;
    if (over_tcp(tracker)) {
        if (session->halves[side].parser_finished)
            return;
        session->halves[side].parser_finished = true;
    }
    const struct protocol *protocol = begin_call(tracker, side);
    if (protocol->finish)
        protocol->finish(session->parser, &tracker->proto);
    end_call(tracker);
}

void app_close(struct tracker *tracker)
{
    struct session *session = tracker->track->session;
    if (!session->parser)
        return;
    app_finish(tracker, tracker->track->client_side);
    app_finish(tracker, !tracker->track->client_side);
    protocol_table[tracker->track->app]->close(session->parser, tracker->streams.pool);
    session->parser = NULL;
}

void app_resume(struct tracker *tracker, unsigned side)
{
    struct flow_track *track = tracker->track;
    struct half *halves = track->session->halves;
    /* An FTP transfer is one file, which only its announcement could open again. */
    if (!track->session->parser || !halves[side].parser_finished || track->app == APP_FTP_DATA)
        return;
    app_close(tracker);
    halves[0].parser_finished = halves[1].parser_finished = false;
    track->state |= TRACK_MIDSTREAM;
    open_parser(tracker, track->app, NULL);
}

/* The parser has said that another protocol follows, from the last `unread` bytes of `side` on. */
static void switch_protocol(struct tracker *tracker, unsigned side, enum app next, size_t unread)
{
    struct session *session = tracker->track->session;
    app_close(tracker);
    for (unsigned each = 0; each < 2; each++) {
        struct half *half = &session->halves[each];
        half->parsed = half->stream.next - (each == side ? unread : 0);
        half->probe_failed = half->parser_finished = false;
    }
    tracker->track->app = APP_FAILED;
    if (++session->switches > MOST_SWITCHES)
        return;
    if (next == APP_UNKNOWN) {
        tracker->track->app = APP_UNKNOWN;
        app_recognise_stream(tracker, side);
    } else if (next != APP_FAILED && tracker->enabled & APP_BIT(next)) {
        open_parser(tracker, next, NULL);
    }
}

bool app_parse_stream(struct tracker *tracker, unsigned side)
{
    struct session *session = tracker->track->session;
    struct half *half = &session->halves[side];
    const struct proto_context *context = &tracker->proto;
    bool boundary = false;
    while (session->parser && !half->parser_finished && half->parsed < half->stream.next) {
        struct slice data = unparsed(tracker, side);
        if (UNLIKELY(half->parsed + data.length < half->stream.next))
            app_gap(tracker, side, half->stream.next - data.length);
        if (!data.length)
            break;
        half->parsed = half->stream.next;
        begin_call(tracker, side)->parse(session->parser, &tracker->proto, data);
        end_call(tracker);
        boundary |= context->boundary;
        if (context->switched) {
            switch_protocol(tracker, side, context->next_app, context->unread.length);
        } else if (context->encrypted) {
            tracker->track->state |= TRACK_ENCRYPTED;
            app_close(tracker);
        }
    }
    return boundary;
}

/* A QUIC client may begin with a version that nobody knows, or with noise, on the same ports. */
static bool may_be_late_quic(const struct tracker *tracker, struct slice payload)
{
    enum { LONG_HEADER_BITS = 0xc0 };
    return tracker->track->app == APP_FAILED && payload.length &&
           payload.data[0] >= LONG_HEADER_BITS;
}

void app_datagram(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    struct slice payload = packet_payload(tracker->packet);
    unsigned side = tracker->side;
    if (track->app <= APP_FAILED && !(track->probed & 1U << side)) {
        track->probed |= (uint8_t)(1U << side);
        enum app app = probe(tracker, side, payload);
        if (app > APP_FAILED)
            open_parser(tracker, app, NULL);
        else
            track->app = APP_FAILED;
    } else if (UNLIKELY(may_be_late_quic(tracker, payload)) &&
               probe_among(tracker, side, payload, APP_BIT(APP_QUIC)) == APP_QUIC) {
        open_parser(tracker, APP_QUIC, NULL);
    }
    tracker_send_packet(tracker, 0, payload, NULL, 0);
    if (track->state & TRACK_SESSION && track->session->parser) {
        begin_call(tracker, side)->parse(track->session->parser, &tracker->proto, payload);
        end_call(tracker);
        if (tracker->proto.encrypted)
            app_close(tracker);
    }
}

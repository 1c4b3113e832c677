/* Running a flow's parser, and handing the flow to the next one. */
#include "app.h"
#include "sounder/file.h"

enum { MOST_SWITCHES = 8 };

static struct tracker *tracker_of(struct proto_context *context)
{
    return (struct tracker *)context;
}

static void count_transaction(struct tracker *tracker, uint64_t number)
{
    struct session *session = tracker->track->session;
    if (number >= UINT32_MAX || number < session->transactions)
        return;
    app_tally(tracker, TALLY_TCP_TRANSACTIONS, number + 1 - session->transactions);
    session->transactions = (uint32_t)number + 1;
}

static void deliver(struct proto_context *context, const struct message *message)
{
    struct tracker *tracker = tracker_of(context);
    unsigned side = tracker->track->client_side ^ message->direction;
    struct job job;
    count_transaction(tracker, message->transaction);
    if (UNLIKELY(message->present & BUFFER_BIT(BUFFER_APP_EVENT)))
        app_tally(tracker, TALLY_TCP_ANOMALIES, 1);
    tracker_begin_job(tracker, side, &job);
    job.sighting.message = message;
    job.sighting.app = message->app;
    if (app_over_tcp(tracker)) {
        job.window = app_newest_window(tracker, side);
        job.window.message_length = sweep_kept_of_message(half_of(tracker, side));
        half_of(tracker, side)->body_inspected |= message->has_window;
    } else if (job.sighting.packet) {
        job.payload = packet_payload(job.sighting.packet);
    }
    tracker->sink->take(tracker->sink, tracker->flow, &job);
}

static void expect(struct proto_context *context, const struct expectation *expectation)
{
    struct tracker *tracker = tracker_of(context);
    if (tracker->item->marks & ITEM_CONTROL)
        announce(tracker, expectation);
}

static void become(struct proto_context *context, enum app app)
{
    struct tracker *tracker = tracker_of(context);
    if (!(tracker->enabled & APP_BIT(app)))
        return;
    context->app = app;
    context->wanted = tracker->rule_buffers->by_app[app] | tracker->output_buffers->by_app[app];
    tracker->track->app = (uint8_t)app;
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
    context->become = become;
    uint64_t depth = tracker->tracking->depth;
    if (depth == UINT64_MAX || context->config->store_depth > depth)
        context->store_depth = context->config->store_depth;
    context->magic = file_magic_new();
    tracker->past_depth = apps_with(TRAIT_PAST_DEPTH);
    tracker->guiding = apps_with(TRAIT_GUIDES_TRACKING);
    recognise_init(tracker);
}

static app_set apps_needing(const struct buffer_needs *needs, buffer_set buffers)
{
    app_set apps = 0;
    for (enum app app = APP_FAILED + 1; app < APP_COUNT && protocol_table[app]; app++)
        apps |= needs->by_app[app] & buffers ? APP_BIT(app) : 0;
    return apps;
}

void app_set_needs(struct tracker *tracker, const struct track_needs *needs)
{
    const struct proto_config *config = tracker->tracking->protocols;
    tracker->enabled = config->enabled | needs->apps;
    tracker->rule_buffers = needs->rule_buffers;
    tracker->output_buffers = needs->output_buffers;
    tracker->proto.swept = needs->long_matches->buffers;
    tracker->proto.logged = needs->logged & ~config->detection_only;
    tracker->proto.files_logged = needs->files_logged;
    tracker->proto.storage = needs->storage;
    tracker->proto.storage.apps &= buffer_table[BUFFER_FILE_DATA].apps;

    app_set inspected =
        needs->apps | apps_needing(needs->rule_buffers, ~BUFFER_BIT(BUFFER_PAYLOAD));
    inspected &= ~proto_never_parsed(config);
    app_set logged = needs->logged |
                     apps_needing(needs->output_buffers, BUFFER_BIT(BUFFER_APP_EVENT)) |
                     (needs->files_logged ? buffer_table[BUFFER_FILE_DATA].apps : 0);
    tracker->cut_chunks = inspected | (tracker->guiding & ~config->detection_only);
    tracker->parsed = tracker->cut_chunks | (logged & ~config->detection_only);
}

static const struct protocol *begin_call(struct tracker *tracker, unsigned side)
{
    struct proto_context *context = &tracker->proto;
    const struct flow_track *track = tracker->track;
    context->key = &tracker->flow->key;
    context->client_side = track->client_side;
    context->app = track->app;
    context->wanted =
        tracker->rule_buffers->by_app[track->app] | tracker->output_buffers->by_app[track->app];
    context->parser_number = track->session->parsers;
    context->direction = tracker_direction(tracker, side);
    context->midstream = track->state & TRACK_MIDSTREAM;
    context->unacknowledged = 0;
    if (app_over_tcp(tracker) && track->tcp_flags[track->client_side] & TCP_ACK) {
        const struct half *server = &track->session->halves[!track->client_side];
        context->unacknowledged = server->parsed - MIN_OF(server->parsed, server->acknowledged);
    }
    context->boundary = context->encrypted = context->switched = context->tentative = false;
    context->unread = (struct slice){0};
    context->message.transaction = TRANSACTION_NONE;
    return protocol_table[track->app];
}

static void end_call(struct tracker *tracker)
{
    /* The last message may have had nothing that is wanted, and then it was not delivered. */
    count_transaction(tracker, tracker->proto.message.transaction);
    if (tracker->proto.event_count)
        proto_flush_anomalies(&tracker->proto);
    arena_reset(&tracker->scratch);
}

void app_open_parser(struct tracker *tracker, enum app app, const struct expectation *expected)
{
    struct flow_track *track = tracker->track;
    track->app = (uint8_t)app;
    counter_bump(tracker->counters, COUNTER_APP_FLOWS);
    app_tally(tracker, TALLY_TCP_FLOWS, 1);
    if ((!(tracker->parsed & APP_BIT(app)) && !expected) || !protocol_table[app]->open) {
        counter_bump(tracker->counters, COUNTER_APP_UNPARSED);
        return;
    }
    if (!(track->state & TRACK_SESSION)) {
        track->session = pool_zeroed(tracker->streams.pool, sizeof *track->session);
        if (!track->session) {
            counter_bump(tracker->counters, COUNTER_PROTO_MEMCAP);
            return;
        }
        track->state |= TRACK_SESSION;
    }
    if (expected) {
        track->session->parent_id = expected->parent_id;
        track->state |= TRACK_HISTORY;
    }
    track->session->parsers++;
    track->session->transactions = 0;
    const struct protocol *protocol = begin_call(tracker, tracker->side);
    tracker->proto.expectation = expected;
    tracker->proto.previous_app = track->session->history.original;
    track->session->parser = protocol->open(&tracker->proto);
    tracker->proto.expectation = NULL;
    if (!track->session->parser) {
        counter_bump(tracker->counters, COUNTER_PROTO_MEMCAP);
        app_tally(tracker, TALLY_TCP_MEMCAPS, 1);
    }
    end_call(tracker);
}

void app_tell_gap(struct tracker *tracker, unsigned side, uint64_t length)
{
    void *parser = tracker->track->session->parser;
    if (!parser || app_half(tracker, side)->parser_finished)
        return;
    const struct protocol *protocol = begin_call(tracker, side);
    app_tally(tracker, TALLY_GAPS, 1);
    if (protocol->gap)
        protocol->gap(parser, &tracker->proto, length);
    end_call(tracker);
}

void app_gap(struct tracker *tracker, unsigned side, uint64_t offset)
{
    struct half *half = app_half(tracker, side);
    if (offset <= half->parsed) /* inside a preamble */
        return;
    recognise_gap(tracker, side, offset);
    if (tracker->track->app <= APP_FAILED)
        return;
    struct proto_context *context = &tracker->proto;
    context->hole_is_open =
        tracker->track->tcp_flags[!side] & TCP_ACK && half->acknowledged < offset;
    context->gap_received = (uint32_t)(MAX_OF(half->acknowledged, half->parsed) - half->parsed);
    app_tell_gap(tracker, side, offset - half->parsed);
    context->hole_is_open = false;
    half->parsed = offset;
}

void app_finish(struct tracker *tracker, unsigned side)
{
    struct session *session = tracker->track->session;
    if (!session->parser)
        return;
    if (app_over_tcp(tracker)) {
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
    /* Only its announcement could open an announced flow again. */
    if (!track->session->parser || !halves[side].parser_finished ||
        protocol_table[track->app]->traits & TRAIT_ANNOUNCED)
        return;
    app_close(tracker);
    halves[0].parser_finished = halves[1].parser_finished = false;
    track->state |= TRACK_MIDSTREAM;
    app_open_parser(tracker, track->app, NULL);
}

bool app_count_switch(struct tracker *tracker)
{
    struct session *session = tracker->track->session;
    bool allowed = session->switches < MOST_SWITCHES;
    session->switches += allowed;
    counter_add(tracker->counters, COUNTER_APP_TOO_MANY_CHANGES, !allowed);
    return allowed;
}

void app_switch(struct tracker *tracker, unsigned side, enum app next, size_t unread)
{
    app_close(tracker);
    struct app_history *history = &tracker->track->session->history;
    *history = (struct app_history){.expected = (uint8_t)(next > APP_FAILED ? next : APP_UNKNOWN)};
    history->original = tracker->track->app > APP_FAILED ? tracker->track->app : APP_UNKNOWN;
    tracker->track->state |= TRACK_HISTORY;
    bool followed = app_count_switch(tracker) && next != APP_FAILED &&
                    (next == APP_UNKNOWN || tracker->enabled & APP_BIT(next));
    bool probed = followed && next == APP_UNKNOWN;
    for (unsigned each = 0; each < 2; each++) {
        struct half *half = app_half(tracker, each);
        half->parsed = half->stream.next - (each == side ? unread : 0);
        half->parser_finished = false;
        half->opening = (struct opening){.begun = !probed, .probe_failed = !probed};
        half->opening.recognised = !probed && half->parsed < half->stream.next;
    }
    tracker->track->app = probed ? APP_UNKNOWN : APP_FAILED;
    if (probed)
        app_recognise_stream(tracker, side);
    else if (followed)
        app_open_parser(tracker, next, NULL);
    tracker->proto.handover_length = 0;
}

bool app_parse_stream(struct tracker *tracker, unsigned side)
{
    struct session *session = tracker->track->session;
    struct half *half = &session->halves[side];
    const struct proto_context *context = &tracker->proto;
    bool boundary = false;
    while (session->parser && !half->parser_finished && half->parsed < half->stream.next) {
        if (UNLIKELY(!half->opening.begun) && !recognise_pass_preambles(tracker, side))
            break;
        struct slice data = app_unparsed(tracker, side);
        if (UNLIKELY(half->parsed + data.length < half->stream.next))
            app_gap(tracker, side, half->stream.next - data.length);
        if (!data.length)
            break;
        half->parsed = half->stream.next;
        const struct protocol *protocol = begin_call(tracker, side);
        uint64_t passed_over = counter_value(tracker->counters, protocol->passed_over);
        protocol->parse(session->parser, &tracker->proto, data);
        end_call(tracker);
        if (UNLIKELY(passed_over != counter_value(tracker->counters, protocol->passed_over)) &&
            !context->midstream && !session->halves[0].whole_since &&
            !session->halves[1].whole_since)
            guard_object(tracker, OBJECTION_PARSER_ERROR);
        boundary |= context->boundary && tracker->cut_chunks & APP_BIT(context->app);
        if (context->switched && context->tentative) {
            half->parsed -= context->unread.length;
            recognise_offer(tracker, side, context->next_app);
        } else if (context->switched) {
            app_switch(tracker, side, context->next_app, context->unread.length);
        } else if (context->encrypted) {
            tracker->track->state |= TRACK_ENCRYPTED;
            /* Before version 8, Suricata also needs `stream.bypass`. */
            if (context->config->bypass_encrypted & APP_BIT(context->app) &&
                (tracker->tracking->bypasses || context->config->suricata_version >= 8))
                tracker->track->state |= TRACK_BYPASSED;
            app_close(tracker);
        }
    }
    return boundary;
}

void app_datagram(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    struct slice payload = packet_payload(tracker->packet);
    unsigned side = tracker->side;
    if (UNLIKELY(tracker->item->marks & ITEM_ANNOUNCED))
        app_recognise_announced(tracker);
    if (track->app <= APP_FAILED)
        recognise_datagram(tracker, payload);
    tracker_send_packet(tracker, 0, payload, NULL, 0);
    if (track->state & TRACK_SESSION && track->session->parser) {
        begin_call(tracker, side)->parse(track->session->parser, &tracker->proto, payload);
        end_call(tracker);
        if (tracker->proto.encrypted)
            app_close(tracker);
    }
}

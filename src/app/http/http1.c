/*
 * HTTP/1: finds where each message and its body begin and end, and pairs responses with requests.
 * Bytes that fit no message are inspected as body of the one before, since a peer may read them so.
 */
#include "http1.h"

#include "config.h"
#include "first_line.h"
#include "http1_head.h"
#include "numbers/http.h"
#include "numbers/websocket.h"

/* Beginnings of messages. */

static void end_body(struct reader *reader, bool whole)
{
    struct side *side = reader->side;
    /* The length of a response whose head was lost is not known. */
    if (side->phase == LOST && side->transaction)
        side->transaction->response_length = 0;
    body_end(&side->body, reader->context, whole);
}

static void end_message(struct reader *reader, bool whole, enum phase next)
{
    struct side *side = reader->side;
    end_body(reader, whole);
    if (side->transaction)
        side->transaction->ended[reader->context->direction] = true;
    side->transaction = NULL;
    pipeline_retire_ended(&reader->http->pipeline, reader->context);
    reader->context->boundary |= whole;
    reader_enter(reader, next);
}

static void deliver_as_head(struct reader *reader, struct slice text)
{
    struct lines lines;
    lines_split_all(&lines, text);
    if (!lines.count)
        return;
    if (!reader->side->transaction)
        reader->side->transaction = pipeline_add(&reader->http->pipeline, reader->context);
    if (reader->side->transaction)
        transaction_set_head(reader->side->transaction, reader->context,
                             http1_read_head(&lines, reader->context));
}

/* The server answers, so it has seen enough of a request that is still open for rules to see it. */
static void flush_request(struct http1 *http, struct proto_context *context)
{
    context->direction = TO_SERVER;
    struct reader request = reader_of(http, context, SLICE(""));
    if (request.side->phase == IN_HEAD && !request.side->transaction && !http->pipeline.unanswered)
        deliver_as_head(&request, bytes_slice(&request.side->pending));
    else if (request.side->phase == IN_STRAY_BYTES && !request.side->pending.length)
        end_message(&request, false, LOST);
    context->direction = TO_CLIENT;
}

/* False at the memory cap. */
static bool begin_message(struct reader *reader)
{
    struct http1 *http = reader->http;
    struct side *side = reader->side;
    if (side->transaction)
        return true;
    if (reader->context->direction == TO_SERVER) {
        side->transaction = pipeline_add(&http->pipeline, reader->context);
        return side->transaction != NULL;
    }
    flush_request(http, reader->context);
    side->transaction = pipeline_answer(&http->pipeline, reader->context);
    return side->transaction != NULL;
}

/* Ends of messages. */

static bool stray_bytes_follow(const struct reader *reader)
{
    struct slice next = reader->data;
    while (next.length && ascii_is_space(next.data[0]))
        next = slice_from(next, 1);
    return next.length && first_line_begins(next, reader->context->direction) == LIKENESS_NO;
}

static void expect_stray_bytes(struct reader *reader)
{
    http_anomaly(reader->context, COUNTER_HTTP_REQUEST_BODY_UNEXPECTED,
                 COUNTER_HTTP_RESPONSE_BODY_UNEXPECTED);
    reader->side->phase = IN_STRAY_BYTES;
}

/* As in Suricata, those that come with the end of a body are more of it. */
static struct slice blank_lines(const struct reader *reader)
{
    size_t length = 0;
    for (size_t at = 0; at < reader->data.length && ascii_is_space(reader->data.data[at]); at++)
        length = reader->data.data[at] == '\n' ? at + 1 : length;
    return slice_head(reader->data, length);
}

void http1_complete_message(struct reader *reader, struct slice last)
{
    struct side *side = reader->side;
    if (stray_bytes_follow(reader)) {
        body_add(&side->body, reader->context, side->transaction, last, 0);
        reader_enter(reader, IN_STRAY_BYTES);
        expect_stray_bytes(reader);
    } else {
        struct slice blank =
            side->body.transaction || last.length ? blank_lines(reader) : SLICE("");
        if (UNLIKELY(blank.length)) {
            body_add(&side->body, reader->context, side->transaction, last, blank.length);
            last = reader_take(reader, blank.length);
        }
        body_end_with(&side->body, reader->context, side->transaction, last);
        end_message(reader, true, BETWEEN_MESSAGES);
    }
}

static void leave_http(struct reader *reader, bool switched, enum app next)
{
    struct proto_context *context = reader->context;
    end_message(reader, true, IN_TUNNEL);
    context->direction = TO_SERVER;
    struct reader request = reader_of(reader->http, context, SLICE(""));
    end_message(&request, true, IN_TUNNEL);
    context->direction = TO_CLIENT;
    context->switched = switched;
    context->next_app = next;
    context->unread = reader_take(reader, SIZE_MAX);
}

/* The request that asks for HTTP/2 is also that of its first stream. */
static void repeat_request_as_http2(const struct transaction *transaction,
                                    struct proto_context *context)
{
    message_begin(context, TO_SERVER, transaction->id);
    context->message.app = APP_HTTP2;
    const struct head *head = transaction->heads[TO_SERVER];
    head_add_fresh(head, context);
    message_send(context, 0);
    struct slice raw = head ? slice_head(head->raw, HANDOVER_MAX_BYTES) : SLICE("");
    if (head && raw.length < head->raw.length)
        counter_bump(context->counters, COUNTER_HTTP2_UPGRADE_TOO_LONG);
    memcpy(context->handover, raw.data, raw.length);
    context->handover_length = (uint32_t)raw.length;
}

/* Heads. */

/* False if the response is an ordinary one, whose headers tell the length of its body. */
static bool follow_special_response(struct reader *reader, enum framing framing)
{
    const struct transaction *transaction = reader->side->transaction;
    const struct head *request = transaction->heads[TO_SERVER];
    const struct head *response = transaction->heads[TO_CLIENT];
    struct slice method = request ? request->line.method : SLICE("");
    struct slice upgrade = response->values[HEADER_UPGRADE];
    unsigned status = head_status(response);
    if (status == 101 && (framing == FRAMING_LENGTH || framing == FRAMING_CHUNKS))
        return false;
    if (status == 101 && header_lists(upgrade, SLICE("h2c"))) {
        repeat_request_as_http2(transaction, reader->context);
        leave_http(reader, true, APP_HTTP2);
    } else if (status == 101 && header_lists(upgrade, SLICE("websocket")) &&
               (reader->context->config->enabled & APP_BIT(APP_WEBSOCKET))) {
        leave_http(reader, true, APP_WEBSOCKET);
    } else if (status == 101) {
        /* After an upgrade that has no parser, the flow stays HTTP for rules. */
        leave_http(reader, slice_starts_with_nocase(upgrade, SLICE("TLS/")), APP_UNKNOWN);
    } else if (status / 100 == 2 && slice_equal(method, SLICE("CONNECT"))) {
        leave_http(reader, true, APP_UNKNOWN);
    } else if (status / 100 == 1) {
        reader_enter(reader, BETWEEN_MESSAGES); /* the final response is still to come */
    } else if (status == 204 || status == 304 || slice_equal(method, SLICE("HEAD"))) {
        http1_complete_message(reader, SLICE(""));
    } else {
        return false;
    }
    return true;
}

/* A client that asked whether to send its body, and is refused, sends its next request instead. */
static void cancel_expected_body(struct reader *reader)
{
    struct proto_context *context = reader->context;
    const struct transaction *transaction = reader->side->transaction;
    const struct head *head = transaction->heads[TO_SERVER];
    const struct side *client = &reader->http->sides[TO_SERVER];
    if (client->transaction != transaction || client->phase == IN_HEAD ||
        client->body.transaction || transaction->continued || !head ||
        !head->values[HEADER_EXPECT].data || head_status(transaction->heads[TO_CLIENT]) < 300)
        return;
    context->direction = TO_SERVER;
    struct reader request = reader_of(reader->http, context, SLICE(""));
    end_message(&request, false, BETWEEN_MESSAGES);
    context->direction = TO_CLIENT;
}

static void accept_head(struct reader *reader, const struct lines *lines)
{
    struct proto_context *context = reader->context;
    struct side *side = reader->side;
    struct head *head = begin_message(reader) ? http1_read_head(lines, context) : NULL;
    if (!head) {
        end_message(reader, false, LOST);
        return;
    }
    if (head_status(head) == 100) { /* as in Suricata, rules do not see it */
        if (side->transaction->continued)
            proto_anomaly(context, COUNTER_HTTP_100_CONTINUE_ALREADY_SEEN);
        side->transaction->continued = true;
        head_free(head, context->pool);
        reader_enter(reader, BETWEEN_MESSAGES);
        return;
    }
    enum framing framing = http1_framing(head, context, &side->remaining);
    transaction_set_head(side->transaction, context, head);
    if (context->direction == TO_CLIENT) {
        cancel_expected_body(reader);
        if (follow_special_response(reader, framing))
            return;
    }
    static const uint8_t phases[] = {[FRAMING_LENGTH] = IN_BODY,
                                     [FRAMING_CHUNKS] = IN_CHUNK_SIZE,
                                     [FRAMING_UNTIL_CLOSE] = IN_LAST_BODY};
    if (framing == FRAMING_NONE)
        http1_complete_message(reader, SLICE(""));
    else
        reader_enter(reader, phases[framing]);
}

/* Rules see the head again, with the trailers as further headers. */
static void deliver_trailers(struct reader *reader)
{
    struct side *side = reader->side;
    struct slice trailers = bytes_slice(&side->pending);
    if (!slice_trim(trailers).length)
        return;
    struct slice head = side->transaction->heads[reader->context->direction]->raw;
    uint8_t *both = arena_take(reader->context->scratch, head.length + trailers.length);
    memcpy(both, head.data, head.length);
    memcpy(both + head.length, trailers.data, trailers.length);
    deliver_as_head(reader, slice_of(both, head.length + trailers.length));
}

/* Has rules see what there is of a message that will not go on. */
static void abandon_message(struct reader *reader)
{
    struct side *side = reader->side;
    struct slice pending = bytes_slice(&side->pending);
    if (side->phase == IN_HEAD && pending.length && begin_message(reader)) {
        if (reader->context->direction == TO_SERVER && !side->line_start)
            proto_anomaly(reader->context, COUNTER_HTTP_REQUEST_LINE_INCOMPLETE);
        deliver_as_head(reader, pending);
    } else if (side->phase == IN_TRAILERS) {
        deliver_trailers(reader);
    } else if (side->phase == IN_STRAY_BYTES || (side->phase == LOST && side->transaction)) {
        body_add(&side->body, reader->context, side->transaction, pending, 0);
    }
    end_message(reader, side->phase == IN_TRAILERS, LOST);
}

/* A request line without a version has no headers, unless some come with it. */
static bool is_simple_request(const struct reader *reader, struct slice line)
{
    return reader->context->direction == TO_SERVER && reader->side->phase == IN_HEAD &&
           !reader->data.length && !first_line_split(slice_trim(line), TO_SERVER).version.data;
}

/* Adds to `pending`, and gives true when that is a whole head or all trailers. */
static bool gather_lines(struct reader *reader)
{
    struct side *side = reader->side;
    while (reader->data.length) {
        struct slice piece = reader_take_line(reader);
        size_t room = HEAD_MAX_BYTES - side->pending.length;
        if (piece.length > room)
            http_anomaly(reader->context, COUNTER_HTTP_REQUEST_FIELD_TOO_LONG,
                         COUNTER_HTTP_RESPONSE_FIELD_TOO_LONG);
        if (!reader_hold(reader, slice_head(piece, room)) || piece.length > room) {
            abandon_message(reader);
            return false;
        }
        if (!ends_line(piece))
            return false;
        struct slice line = slice_from(bytes_slice(&side->pending), side->line_start);
        if (slice_equal(line, SLICE("\r\n")) || line.length == 1 ||
            (!side->line_start && is_simple_request(reader, line)))
            return true;
        side->line_start = side->pending.length;
    }
    return false;
}

static void read_head(struct reader *reader)
{
    struct lines lines;
    if (!reader->side->pending.length &&
        lines_split_head(&lines, slice_head(reader->data, HEAD_MAX_BYTES))) {
        reader_take(reader, lines.raw.length);
        accept_head(reader, &lines);
    } else if (gather_lines(reader)) {
        lines_split_all(&lines, bytes_slice(&reader->side->pending));
        accept_head(reader, &lines);
    }
}

static void read_trailers(struct reader *reader)
{
    if (gather_lines(reader)) {
        deliver_trailers(reader);
        http1_complete_message(reader, SLICE(""));
    }
}

/* Between messages. */

/* Whether a message begins here. The bytes are held while they are too few to tell. */
static enum likeness message_begins(struct reader *reader)
{
    struct bytes *pending = &reader->side->pending;
    enum direction direction = reader->context->direction;
    enum likeness (*begins)(struct slice, enum direction) =
        reader->side->phase == LOST ? first_line_resumes : first_line_begins;
    enum likeness likeness = pending->length ? LIKENESS_MORE : begins(reader->data, direction);
    while (likeness == LIKENESS_MORE && reader->data.length) {
        if (reader->data.data[0] == '\n' || !reader_hold(reader, reader_take(reader, 1)))
            return LIKENESS_NO;
        likeness = begins(bytes_slice(pending), direction);
    }
    return likeness;
}

static void add_stray_bytes(struct reader *reader, struct slice bytes)
{
    struct side *side = reader->side;
    const struct pipeline *pipeline = &reader->http->pipeline;
    /* With one request open, they can only be of its response. */
    if (reader->context->direction == TO_CLIENT && bytes.length && pipeline->unanswered &&
        pipeline->unanswered == pipeline->newest)
        begin_message(reader);
    if (!side->transaction)
        counter_add(reader->context->counters, COUNTER_HTTP_BYTES_BETWEEN_MESSAGES, bytes.length);
    else
        body_add(&side->body, reader->context, side->transaction, bytes, 0);
}

/* Bytes before a status line use up a request only if they follow a loss, and another one waits. */
static bool keeps_its_request(const struct reader *reader)
{
    const struct transaction *transaction = reader->side->transaction;
    return transaction && transaction->heads[TO_SERVER] &&
           !transaction->heads[reader->context->direction] &&
           (reader->side->phase == IN_STRAY_BYTES || !reader->http->pipeline.unanswered);
}

/* A message often follows a body on the same line, but then it begins a segment. */
static void read_stray_bytes(struct reader *reader)
{
    struct side *side = reader->side;
    enum likeness likeness = message_begins(reader);
    if (likeness == LIKENESS_YES) {
        struct bytes start = side->pending;
        side->pending = (struct bytes){0};
        if (keeps_its_request(reader))
            end_body(reader, false);
        else
            end_message(reader, side->phase == IN_STRAY_BYTES, IN_HEAD);
        side->pending = start;
        side->phase = IN_HEAD;
    } else if (likeness == LIKENESS_NO) {
        add_stray_bytes(reader, bytes_slice(&side->pending));
        side->pending.length = 0;
        struct reader ahead = *reader;
        struct slice line = reader_take_line(&ahead);
        size_t start =
            side->phase == LOST ? first_line_within(line, reader->context->direction) : 0;
        add_stray_bytes(reader, reader_take(reader, start ? start : line.length));
    }
}

/* Bytes that begin no message: more of the last request, or a response without a head. */
static void place_stray_bytes(struct reader *reader)
{
    struct http1 *http = reader->http;
    struct side *side = reader->side;
    if (reader->context->direction == TO_CLIENT) {
        if (begin_message(reader))
            expect_stray_bytes(reader);
        else
            side->phase = LOST;
    } else if (http->pipeline.unanswered) {
        side->transaction = http->pipeline.newest;
        side->transaction->ended[TO_SERVER] = false;
        expect_stray_bytes(reader);
    } else {
        side->phase = IN_HEAD;
    }
}

static void read_between_messages(struct reader *reader)
{
    while (!reader->side->pending.length && ascii_is_space(reader->data.data[0])) {
        uint8_t byte = reader_take(reader, 1).data[0];
        if (byte != '\r' && byte != '\n' && reader->context->direction == TO_SERVER)
            proto_anomaly(reader->context, COUNTER_HTTP_REQUEST_LINE_LEADING_WHITESPACE);
        if (!reader->data.length)
            return;
    }
    enum likeness likeness = message_begins(reader);
    if (likeness == LIKENESS_YES)
        reader->side->phase = IN_HEAD;
    else if (likeness == LIKENESS_NO)
        place_stray_bytes(reader);
}

static void pass_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct reader reader = reader_of(state, context, SLICE(""));
    struct side *side = reader.side;
    bool counted = side->phase == IN_BODY || side->phase == IN_CHUNK;
    if (side->phase == IN_LAST_BODY) {
        body_gap(&side->body, context, side->transaction, length);
    } else if (counted && length <= side->remaining) {
        body_gap(&side->body, context, side->transaction, length);
        side->remaining -= length;
        if (!side->remaining)
            http1_read_body(&reader);
    } else if (side->phase != IN_TUNNEL) {
        bool headless = side->phase == LOST && side->transaction;
        bool may_hide_head =
            context->direction == TO_CLIENT && reader.http->pipeline.unanswered &&
            (side->phase == BETWEEN_MESSAGES || side->phase == IN_BODY || headless);
        if (headless && !may_hide_head) {
            add_stray_bytes(&reader, bytes_slice(&side->pending));
            side->pending.length = 0;
            if (side->body.transaction)
                body_gap(&side->body, context, side->transaction, length);
            return;
        }
        if (counted)
            body_gap(&side->body, context, side->transaction, side->remaining);
        abandon_message(&reader);
        /* What follows is then its body, and the next head belongs to a later request. */
        if (may_hide_head)
            begin_message(&reader);
    }
}

static void pass_lost_bytes(struct http1 *http, struct proto_context *context)
{
    uint64_t length = http->sides[context->direction].lost;
    http->sides[context->direction].lost = 0;
    pass_gap(http, context, length);
}

/* Suricata learns of a gap from the bytes after it, so a lost tail is no part of its files. */
static void http1_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct side *side = &((struct http1 *)state)->sides[context->direction];
    bool in_body = side->phase == IN_BODY || side->phase == IN_LAST_BODY;
    context->gap_received += (uint32_t)side->lost;
    side->lost += length;
    if (!in_body || !context->config->suricata_version || context->hole_is_open)
        pass_lost_bytes(state, context);
}

static void http1_parse(void *state, struct proto_context *context, struct slice data)
{
    struct reader reader = reader_of(state, context, data);
    struct side *side = reader.side;
    if (UNLIKELY(side->lost))
        pass_lost_bytes(state, context);
    while (reader.data.length) {
        switch (side->phase) {
        case BETWEEN_MESSAGES:
            read_between_messages(&reader);
            break;
        case IN_HEAD:
            read_head(&reader);
            break;
        case IN_BODY:
        case IN_CHUNK:
            http1_read_body(&reader);
            break;
        case IN_LAST_BODY:
            body_add(&side->body, context, side->transaction, reader_take(&reader, SIZE_MAX), 0);
            break;
        case IN_CHUNK_SIZE:
            http1_read_chunk_size(&reader);
            break;
        case IN_TRAILERS:
            read_trailers(&reader);
            break;
        case IN_TUNNEL:
            return;
        default:
            read_stray_bytes(&reader);
        }
    }
}

static void http1_finish(void *state, struct proto_context *context)
{
    struct reader reader = reader_of(state, context, SLICE(""));
    struct http1 *http = reader.http;
    enum phase phase = reader.side->phase;
    /* A response without a head has no length, so the close ends it too. */
    bool headless = phase == IN_STRAY_BYTES && !reader.side->pending.length &&
                    !reader.side->transaction->heads[context->direction];
    /* Suricata lets it end a response that is shorter than it said, too. */
    bool cut_short = context->direction == TO_CLIENT && context->config->suricata_version &&
                     (phase == IN_BODY || phase == IN_CHUNK || phase == IN_CHUNK_SIZE);
    if (phase == IN_LAST_BODY || headless || cut_short)
        end_message(&reader, !context->cut_off, LOST);
    else
        abandon_message(&reader);
    http->finished |= (uint8_t)(1U << context->direction);
    if (http->finished == DIRECTIONS_BOTH)
        pipeline_retire_all(&http->pipeline, context);
}

static void *http1_open(struct proto_context *context)
{
    struct http1 *http = pool_zeroed(context->pool, sizeof *http);
    if (http && context->midstream)
        http->sides[TO_SERVER].phase = http->sides[TO_CLIENT].phase = LOST;
    return http;
}

static void http1_close(void *state, struct pool *pool)
{
    struct http1 *http = state;
    for (size_t i = 0; i < COUNT_OF(http->sides); i++) {
        body_free(&http->sides[i].body, pool);
        bytes_free(&http->sides[i].pending, pool);
    }
    pipeline_free(&http->pipeline, pool);
    pool_give(pool, http, sizeof *http);
}

const struct protocol protocol_http1 = {
    .name = "http",
    .passed_over = COUNTER_HTTP_BYTES_BETWEEN_MESSAGES,
    .help = "HTTP/0.9, 1.0 and 1.1",
    .setting = "http",
    .settings = http_settings,
    .configure = http_configure,
    .log_settings = http_log_settings,
    .configure_log = http_configure_log,
    .alert_settings = http_alert_settings,
    .configure_alert = http_configure_alert,
    .bodies = {BUFFER_HTTP_REQUEST_BODY, BUFFER_HTTP_RESPONSE_BODY},
    .rule_names = "http http1",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_PROBES_BOTH_SIDES | TRAIT_HIDDEN_HEADS | TRAIT_RETRIED |
              TRAIT_FILES_END_AT_LIMIT | TRAIT_CAPITAL_EVENTS,
    .forwarded_for = BUFFER_HTTP_CLIENTS,
    .over_tcp = true,
    .usual_port = 80,
    .probe = first_line_probe,
    .signs = {.client = SIGNS("GET |POST |HEAD |PUT |OPTIONS |CONNECT |DELETE |PATCH |PROPFIND"),
              .server = SIGNS("HTTP/1.")},
    .search = first_line_search,
    .open = http1_open,
    .parse = http1_parse,
    .gap = http1_gap,
    .finish = http1_finish,
    .close = http1_close,
    .described = HTTP_DESCRIBED,
    .describe = http_describe,
    .describe_alert = http_describe_alert,
    .log = http_log,
};

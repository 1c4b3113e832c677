/* HTTP/2's transactions: its streams, and the frames that concern the whole connection. */
#include "doh2/doh2.h"
#include "first_line.h"
#include "http1_head.h"
#include "http2.h"
#include "sounder/base64.h"

enum { MAX_STREAMS = 256 };

struct http2_stream *http2_find_stream(struct http2 *http, uint32_t id)
{
    for (struct transaction **link = &http->streams; *link; link = &(*link)->next) {
        struct transaction *found = *link;
        if (found->stream != id)
            continue;
        *link = found->next;
        found->next = http->streams;
        http->streams = found;
        return (struct http2_stream *)found;
    }
    return NULL;
}

static void free_latest(struct http2 *http, struct pool *pool)
{
    struct http2_stream *stream = (struct http2_stream *)http->streams;
    http->streams = stream->transaction.next;
    http->stream_count--;
    body_free(&stream->bodies[TO_SERVER], pool);
    body_free(&stream->bodies[TO_CLIENT], pool);
    bytes_free(&stream->dns, pool);
    transaction_release(&stream->transaction, pool);
    pool_give(pool, stream, sizeof *stream);
}

void http2_retire_stream(struct http2 *http, struct proto_context *context, uint32_t id)
{
    struct http2_stream *stream = http2_find_stream(http, id);
    if (!stream)
        return;
    body_end(&stream->bodies[TO_SERVER], context, false);
    body_end(&stream->bodies[TO_CLIENT], context, false);
    if (!doh2_log(stream, context))
        transaction_log(&stream->transaction, context);
    free_latest(http, context->pool);
}

static uint32_t least_used_stream(const struct http2 *http)
{
    const struct transaction *last = http->streams;
    while (last->next)
        last = last->next;
    return last->stream;
}

struct http2_stream *http2_need_stream(struct http2 *http, struct proto_context *context,
                                       uint32_t id)
{
    if (!id) {
        proto_anomaly(context, COUNTER_HTTP2_INVALID_FRAME_DATA);
        return NULL;
    }
    struct http2_stream *stream = http2_find_stream(http, id);
    if (stream)
        return stream;
    if (http->stream_count == MAX_STREAMS) {
        proto_anomaly(context, COUNTER_HTTP2_TOO_MANY_STREAMS);
        http2_retire_stream(http, context, least_used_stream(http));
    }
    stream = framing_new(context, sizeof *stream);
    if (!stream)
        return NULL;
    counter_bump(context->counters, COUNTER_HTTP_TRANSACTIONS);
    stream->transaction =
        (struct transaction){.next = http->streams, .id = http->next_id++, .stream = id};
    http->streams = &stream->transaction;
    http->stream_count++;
    return stream;
}

void http2_end_direction(struct http2 *http, struct proto_context *context, uint32_t id)
{
    struct http2_stream *stream = http2_find_stream(http, id);
    if (!stream)
        return;
    body_end(&stream->bodies[context->direction], context, true);
    doh2_end_body(stream, context);
    stream->transaction.ended[context->direction] = true;
    context->boundary = true;
    if (stream->transaction.ended[TO_SERVER] && stream->transaction.ended[TO_CLIENT])
        http2_retire_stream(http, context, id);
}

void http2_retire_all(struct http2 *http, struct proto_context *context)
{
    while (http->streams)
        http2_retire_stream(http, context, least_used_stream(http));
}

void http2_free_streams(struct http2 *http, struct pool *pool)
{
    while (http->streams)
        free_latest(http, pool);
}

void http2_deliver_control(struct http2 *http, struct proto_context *context, struct slice frame)
{
    uint8_t type = frame.data[HTTP2_TYPE_AT];
    bool logged =
        (type == HTTP2_SETTINGS || type == HTTP2_GOAWAY) && frame.length > HTTP2_FRAME_HEADER;
    message_begin(context, context->direction, http->next_id);
    message_add(context, BUFFER_HTTP2_FRAME, frame);
    message_add_known(context, BUFFER_HTTP2_CONTROL, frame);
    message_send(context, 0);
    if (logged) {
        message_begin(context, context->direction, http->next_id);
        context->message.app = APP_HTTP2; /* also in a flow that carries DNS */
        message_add_known(context, BUFFER_HTTP2_CONTROL, frame);
        message_send(context, MESSAGE_LOG);
    }
    http->next_id++;
}

static void deliver_upgrade_settings(struct http2 *http, struct proto_context *context,
                                     struct slice text)
{
    uint8_t *frame = arena_take(context->scratch, HTTP2_FRAME_HEADER + text.length);
    memset(frame, 0, HTTP2_FRAME_HEADER);
    frame[HTTP2_TYPE_AT] = HTTP2_SETTINGS;
    size_t length = base64url_decode(text, frame + HTTP2_FRAME_HEADER);
    if (length % HTTP2_SETTING_LENGTH || length * 4 != text.length * 3)
        proto_anomaly(context, COUNTER_HTTP2_INVALID_HTTP1_SETTINGS);
    else
        http2_deliver_control(http, context, slice_of(frame, HTTP2_FRAME_HEADER + length));
}

/* Rules have seen this request, so its head is only kept. */
void http2_take_upgrade(struct http2 *http, struct proto_context *context, struct slice request)
{
    struct lines lines;
    lines_split_all(&lines, request);
    struct http2_stream *stream = lines.count ? http2_need_stream(http, context, 1) : NULL;
    if (!stream)
        return;
    enum direction direction = context->direction;
    context->direction = TO_SERVER;
    struct first_line line = first_line_split(lines.list[0], TO_SERVER);
    struct headers headers;
    headers_start(&headers);
    headers_add(&headers, context, SLICE(":method"), line.method);
    headers_add(&headers, context, SLICE(":path"), line.target.data ? line.target : SLICE(""));
    for (uint32_t i = 1; i < lines.count; i++) {
        struct slice value = lines.list[i], name = slice_split(&value, ':');
        if (slice_equal_nocase(name, SLICE("http2-settings")))
            deliver_upgrade_settings(http, context, slice_trim(value));
        headers_add(&headers, context,
                    slice_equal_nocase(name, SLICE("host")) ? SLICE(":authority") : name,
                    slice_trim(value));
    }
    stream->transaction.heads[TO_SERVER] = head_new(context, &headers, (struct slice){0}, NULL);
    stream->transaction.ended[TO_SERVER] = true;
    http->last_asked = 1;
    proto_flush_anomalies(context);
    context->direction = direction;
}

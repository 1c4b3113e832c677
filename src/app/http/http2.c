/* HTTP/2 in clear text: frames in, and a transaction for each stream. DATA is never gathered. */
#include "http2.h"

#include "doh2/doh2.h"
#include "http2_search.h"
#include "numbers/http.h"

#define PREFACE SLICE("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")

enum {
    FRAMES_TO_TRUST = 4, /* after a search, so many headers must look usual */
    LONG_FRAME = 64 << 10,
    MANY_FRAMES = 1024, /* in one header block */
};

/* Header blocks. */

static void read_block(struct http2 *http, struct http2_side *side, struct proto_context *context)
{
    enum direction sender = context->direction;
    /* A promise holds the request that the server is about to answer unasked. */
    context->direction = side->block_is_promise ? TO_SERVER : sender;
    if (sender == TO_SERVER && !side->hpack.after_gap &&
        !http2_find_stream(http, side->block_stream)) {
        if (side->block_stream && side->block_stream <= http->last_asked)
            proto_anomaly(context, COUNTER_HTTP2_STREAM_ID_REUSE);
        http->last_asked = MAX_OF(http->last_asked, side->block_stream);
    }
    struct http2_stream *stream = http2_need_stream(http, context, side->block_stream);
    const struct head *earlier = stream ? stream->transaction.heads[context->direction] : NULL;
    if (head_status(earlier) / 100 == 1)
        earlier = NULL;
    struct head *head = hpack_read(&side->hpack, context, bytes_slice(&side->block), earlier);
    if (stream) {
        transaction_set_head(&stream->transaction, context, head);
        if (head && !earlier)
            doh2_read_head(stream, context);
        stream->transaction.ended[TO_SERVER] |= side->block_is_promise;
    } else {
        head_free(head, context->pool);
    }
    context->direction = sender;
    bytes_free(&side->block, context->pool);
    side->in_block = false;
}

static void add_to_block(struct http2_side *side, struct proto_context *context, struct slice piece)
{
    size_t room = HEAD_MAX_BYTES - side->block.length;
    if (piece.length > room)
        proto_anomaly(context, COUNTER_HTTP2_REASSEMBLY_LIMIT_REACHED);
    framing_keep(&side->block, context, slice_head(piece, room));
}

/* Frames. */

static uint8_t frame_type(const struct http2_side *side)
{
    return side->prefix[HTTP2_TYPE_AT];
}

static bool frame_has(const struct http2_side *side, enum http2_frame_flag flag)
{
    return (side->prefix[HTTP2_FLAGS_AT] & flag) != 0;
}

static uint32_t frame_length(const struct http2_side *side)
{
    return load_be32(side->prefix) >> 8;
}

static uint32_t frame_stream(const struct http2_side *side)
{
    return load_be32(side->prefix + HTTP2_STREAM_AT) & HTTP2_31_BITS;
}

static bool frame_begins_block(const struct http2_side *side)
{
    return frame_type(side) == HTTP2_HEADERS || frame_type(side) == HTTP2_PUSH_PROMISE;
}

static bool frame_is_padded(const struct http2_side *side)
{
    return frame_has(side, HTTP2_PADDED) &&
           (frame_type(side) == HTTP2_DATA || frame_begins_block(side));
}

/* The bytes between the frame's header and its content. */
static uint32_t fixed_fields(const struct http2_side *side)
{
    switch (frame_type(side)) {
    case HTTP2_DATA:
    case HTTP2_CONTINUATION:
        return frame_is_padded(side);
    case HTTP2_HEADERS:
        return frame_is_padded(side) +
               (frame_has(side, HTTP2_HAS_PRIORITY) ? HTTP2_PRIORITY_LENGTH : 0U);
    case HTTP2_PUSH_PROMISE:
        return frame_is_padded(side) + (uint32_t)sizeof(uint32_t);
    default:
        return MIN_OF(frame_length(side), HTTP2_KEPT_PAYLOAD);
    }
}

static void read_frame_header(struct http2_side *side, struct proto_context *context)
{
    bool first = !side->started && context->direction == TO_SERVER;
    side->started = true;
    if (first && slice_starts_with(PREFACE, slice_of(side->prefix, HTTP2_FRAME_HEADER))) {
        side->prefix_needed = (uint8_t)PREFACE.length;
        return;
    }
    if (first && !context->midstream)
        proto_anomaly(context, COUNTER_HTTP2_INVALID_CLIENT_MAGIC);
    side->prefix_needed =
        (uint8_t)(HTTP2_FRAME_HEADER + MIN_OF(fixed_fields(side), frame_length(side)));
}

static void begin_content(struct http2 *http, struct http2_side *side,
                          struct proto_context *context)
{
    uint32_t fixed = side->prefix_length - (uint32_t)HTTP2_FRAME_HEADER;
    uint32_t rest = frame_length(side) - fixed;
    side->padding = fixed && frame_is_padded(side) ? side->prefix[HTTP2_FRAME_HEADER] : 0;
    bool valid = fixed == fixed_fields(side) && side->padding <= rest;
    if (!valid) {
        proto_anomaly(context, COUNTER_HTTP2_INVALID_FRAME_LENGTH);
        side->padding = 0;
    }
    side->content = rest - side->padding;
    if (frame_type(side) == HTTP2_DATA && !frame_stream(side))
        proto_anomaly(context, COUNTER_HTTP2_DATA_STREAM_ZERO);
    if (frame_length(side) > LONG_FRAME)
        proto_anomaly(context, COUNTER_HTTP2_LONG_FRAME_DATA);
    side->block_frames = frame_type(side) == HTTP2_CONTINUATION ? side->block_frames + 1 : 0;
    if (side->block_frames == MANY_FRAMES)
        proto_anomaly(context, COUNTER_HTTP2_TOO_MANY_FRAMES);

    if (side->in_block != (frame_type(side) == HTTP2_CONTINUATION)) {
        proto_anomaly(context, COUNTER_HTTP2_INVALID_FRAME_DATA);
        if (side->in_block)
            read_block(http, side, context);
    }
    if (valid && frame_begins_block(side)) {
        side->in_block = true;
        side->block_is_promise = frame_type(side) == HTTP2_PUSH_PROMISE;
        side->block_ends_stream = !side->block_is_promise && frame_has(side, HTTP2_END_STREAM);
        side->block_stream = side->block_is_promise
                                 ? load_be32(side->prefix + side->prefix_length - 4) & HTTP2_31_BITS
                                 : frame_stream(side);
    }
}

static void add_content(struct http2 *http, struct http2_side *side, struct proto_context *context,
                        struct slice piece)
{
    side->content -= (uint32_t)piece.length;
    if (side->in_block) {
        add_to_block(side, context, piece);
    } else if (frame_type(side) == HTTP2_DATA) {
        struct http2_stream *stream = http2_need_stream(http, context, frame_stream(side));
        if (stream) {
            body_add(&stream->bodies[context->direction], context, &stream->transaction, piece,
                     side->content);
            doh2_check_size(stream, context);
        }
    }
}

static void deliver_frame(struct http2 *http, const struct http2_side *side,
                          struct proto_context *context)
{
    struct slice frame = slice_of(side->prefix, side->prefix_length);
    if (frame_type(side) == HTTP2_SETTINGS && frame_length(side) > HTTP2_KEPT_PAYLOAD)
        counter_bump(context->counters, COUNTER_HTTP2_TOO_MANY_SETTINGS);
    if (!frame_stream(side)) {
        http2_deliver_control(http, context, frame);
        return;
    }
    struct http2_stream *stream = http2_find_stream(http, frame_stream(side));
    if (stream) {
        uint64_t *facts = &stream->transaction.frame_facts[context->direction];
        *facts = http2_add_facts(*facts, frame);
    }
    if (!proto_wants(context, BUFFER_HTTP2_FRAME))
        return;
    if (stream)
        transaction_begin_message(&stream->transaction, context, context->direction);
    else
        message_begin(context, context->direction, TRANSACTION_NONE);
    message_add(context, BUFFER_HTTP2_FRAME, frame);
    message_send(context, 0);
}

/* As in Suricata, even DATA without bytes makes a file. */
static void end_with_data(struct http2 *http, struct proto_context *context, uint32_t id)
{
    struct http2_stream *stream = http2_find_stream(http, id);
    if (stream && !stream->transaction.ended[context->direction])
        body_begin(&stream->bodies[context->direction], context, &stream->transaction);
    http2_end_direction(http, context, id);
}

static void end_frame(struct http2 *http, struct http2_side *side, struct proto_context *context)
{
    bool ends_block = side->in_block && frame_has(side, HTTP2_END_HEADERS);
    if (ends_block)
        read_block(http, side, context);
    deliver_frame(http, side, context);
    if (ends_block && side->block_ends_stream)
        http2_end_direction(http, context, side->block_stream);
    else if (frame_type(side) == HTTP2_DATA && frame_has(side, HTTP2_END_STREAM))
        end_with_data(http, context, frame_stream(side));
    else if (frame_type(side) == HTTP2_RST_STREAM)
        http2_retire_stream(http, context, frame_stream(side));
    side->prefix_length = side->prefix_needed = 0;
}

static bool fill_prefix(struct http2_side *side, struct slice *data, size_t needed)
{
    struct slice piece = slice_head(*data, needed - side->prefix_length);
    memcpy(side->prefix + side->prefix_length, piece.data, piece.length);
    side->prefix_length += (uint8_t)piece.length;
    *data = slice_from(*data, piece.length);
    return side->prefix_length == needed;
}

static bool in_content(const struct http2_side *side)
{
    return side->prefix_needed && side->prefix_length == side->prefix_needed;
}

static void lose_place(struct http2_side *side)
{
    side->lost = true;
    side->in_block = false;
    side->block.length = side->prefix_length = side->prefix_needed = 0;
}

/* False if the header shows that the frames are not where they were thought to be. */
static bool confirm_place(struct http2_side *side, struct proto_context *context)
{
    side->frames_in_doubt--;
    if (http2_header_is_usual(side->prefix) ||
        slice_starts_with(PREFACE, slice_of(side->prefix, HTTP2_FRAME_HEADER)))
        return true;
    counter_add(context->counters, COUNTER_HTTP2_BYTES_AFTER_GAP, HTTP2_FRAME_HEADER);
    lose_place(side);
    return false;
}

/* False if the data ends first, or the prefix was the connection's preface or no frame's. */
static bool read_prefix(struct http2 *http, struct http2_side *side, struct proto_context *context,
                        struct slice *data)
{
    if (!side->prefix_needed) {
        if (!fill_prefix(side, data, HTTP2_FRAME_HEADER) ||
            (side->frames_in_doubt && !confirm_place(side, context)))
            return false;
        read_frame_header(side, context);
    }
    if (!fill_prefix(side, data, side->prefix_needed))
        return false;
    if (side->prefix_length != PREFACE.length ||
        !slice_starts_with(PREFACE, slice_of(side->prefix, HTTP2_FRAME_HEADER))) {
        begin_content(http, side, context);
        return true;
    }
    if (!slice_equal(slice_of(side->prefix, side->prefix_length), PREFACE))
        proto_anomaly(context, COUNTER_HTTP2_INVALID_CLIENT_MAGIC);
    side->prefix_length = side->prefix_needed = 0;
    return false;
}

void http2_parse(void *state, struct proto_context *context, struct slice data)
{
    struct http2 *http = state;
    struct http2_side *side = &http->sides[context->direction];
    while (data.length) {
        if (UNLIKELY(side->lost)) {
            if (!framing_find(&side->block, context, &data, http2_frame_begins,
                              COUNTER_HTTP2_BYTES_AFTER_GAP))
                return;
            side->lost = false;
            side->started = true;
            side->frames_in_doubt = FRAMES_TO_TRUST;
        }
        if (!in_content(side) && !read_prefix(http, side, context, &data))
            continue;
        struct slice content = slice_head(data, side->content);
        struct slice padding = slice_head(slice_from(data, content.length), side->padding);
        data = slice_from(data, content.length + padding.length);
        if (content.length)
            add_content(http, side, context, content);
        side->padding -= (uint32_t)padding.length;
        if (!side->content && !side->padding)
            end_frame(http, side, context);
    }
}

static void stop_reading(struct http2 *http, struct http2_side *side, struct proto_context *context)
{
    if (side->in_block)
        read_block(http, side, context);
    lose_place(side);
    hpack_gap(&side->hpack, context->pool);
    for (struct transaction *open = http->streams; open; open = open->next)
        body_end(&((struct http2_stream *)open)->bodies[context->direction], context, false);
}

void http2_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct http2 *http = state;
    struct http2_side *side = &http->sides[context->direction];
    if (!in_content(side) || frame_type(side) != HTTP2_DATA || length > side->content) {
        stop_reading(http, side, context);
        return;
    }
    struct http2_stream *stream = http2_need_stream(http, context, frame_stream(side));
    if (stream)
        body_gap(&stream->bodies[context->direction], context, &stream->transaction, length);
    side->content -= (uint32_t)length;
    if (!side->content && !side->padding)
        end_frame(http, side, context);
}

void http2_finish(void *state, struct proto_context *context)
{
    struct http2 *http = state;
    stop_reading(http, &http->sides[context->direction], context);
    http->finished |= (uint8_t)(1U << context->direction);
    if (http->finished == DIRECTIONS_BOTH)
        http2_retire_all(http, context);
}

/* A server begins with its settings. */
static enum probe_result http2_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    if (data.data[0]) {
        if (!slice_starts_with(PREFACE, slice_head(data, PREFACE.length)))
            return PROBE_NO;
        return data.length < PREFACE.length ? PROBE_MORE : PROBE_CLIENT;
    }
    if (data.length < HTTP2_FRAME_HEADER)
        return data.length > 1 && data.data[1] ? PROBE_NO : PROBE_MORE;
    uint32_t length = load_be32(data.data) >> 8;
    bool settings = data.data[HTTP2_TYPE_AT] == HTTP2_SETTINGS && !data.data[HTTP2_FLAGS_AT] &&
                    !load_be32(data.data + HTTP2_STREAM_AT) && length <= HTTP2_KEPT_PAYLOAD &&
                    length % HTTP2_SETTING_LENGTH == 0;
    return settings && (input->midstream || input->direction == TO_CLIENT) ? PROBE_EITHER
                                                                           : PROBE_NO;
}

void *http2_open(struct proto_context *context)
{
    struct http2 *http = pool_zeroed(context->pool, sizeof *http);
    for (size_t i = 0; http && context->midstream && i < COUNT_OF(http->sides); i++) {
        http->sides[i].frames_in_doubt = FRAMES_TO_TRUST;
        hpack_gap(&http->sides[i].hpack, context->pool);
    }
    if (http && context->handover_length)
        http2_take_upgrade(http, context, slice_of(context->handover, context->handover_length));
    return http;
}

void http2_close(void *state, struct pool *pool)
{
    struct http2 *http = state;
    for (size_t i = 0; i < COUNT_OF(http->sides); i++) {
        hpack_free(&http->sides[i].hpack, pool);
        bytes_free(&http->sides[i].block, pool);
    }
    http2_free_streams(http, pool);
    pool_give(pool, http, sizeof *http);
}

const struct protocol protocol_http2 = {
    .name = "http2",
    .passed_over = COUNTER_HTTP2_BYTES_AFTER_GAP,
    .help = "HTTP/2 in clear text",
    .setting = "http2",
    .bodies = {BUFFER_HTTP_REQUEST_BODY, BUFFER_HTTP_RESPONSE_BODY},
    .rule_names = "http http2",
    .log_names = "http http2",
    .event_type = "http",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_HIDDEN_HEADS | TRAIT_RETRIED,
    .forwarded_for = BUFFER_HTTP_CLIENTS,
    .over_tcp = true,
    .usual_port = 80,
    .first_bytes = BYTE_RANGES("\0\0PP"),
    .probe = http2_probe,
    .signs = {.client = SIGNS("PRI * HT")},
    .search = http2_search,
    .open = http2_open,
    .parse = http2_parse,
    .gap = http2_gap,
    .finish = http2_finish,
    .close = http2_close,
    .described = HTTP_DESCRIBED,
    .describe = http_describe,
    .describe_alert = http_describe_alert,
};

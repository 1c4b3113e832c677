/* SIP. Each request or response is a transaction, and either end may send both. */
#include "numbers/sip.h"
#include "sdp/sdp.h"
#include "sounder/packet.h"
#include "wire/framing.h"

enum { MAX_HEAD = 64 << 10, MAX_BODY = 64 << 10, MAX_METHOD = 16, SIP_PORT = 5060 };

struct sip_stream {
    struct bytes held;
    uint32_t head_length; /* 0 until the empty line is found */
    uint64_t body_length;
    uint64_t skip;
    bool lost; /* where the next message starts is not known */
};

struct sip {
    struct sip_stream streams[2];
    uint64_t transactions;
};

/* The length of the headers with their empty line, or 0. Earlier calls searched `searched` bytes.
 */
static size_t find_head_end(struct slice text, size_t searched)
{
    for (size_t at = searched;; at++) {
        size_t distance = slice_find_byte(slice_from(text, at), '\n');
        if (distance == SLICE_NOT_FOUND)
            return 0;
        at += distance;
        if ((at >= 1 && text.data[at - 1] == '\n') ||
            (at >= 2 && text.data[at - 1] == '\r' && text.data[at - 2] == '\n'))
            return at + 1;
    }
}

static uint64_t content_length(struct slice head)
{
    uint64_t length = 0;
    while (head.length) {
        struct slice value = slice_split(&head, '\n');
        struct slice name = slice_trim(slice_split(&value, ':'));
        if ((slice_equal_nocase(name, SLICE("content-length")) ||
             slice_equal_nocase(name, SLICE("l"))) &&
            slice_to_number(slice_trim(value), 10, &length))
            break;
    }
    return length;
}

/* False if it is neither a request's nor a response's. */
static bool add_first_line(struct proto_context *context, struct slice line)
{
    struct slice rest = line;
    struct slice first = slice_split(&rest, ' ');
    rest = slice_trim(rest);
    struct slice second = slice_split(&rest, ' ');
    rest = slice_trim(rest);
    if (slice_starts_with_nocase(first, SLICE("SIP/")) && second.length == 3 &&
        line_reply_code(second)) {
        message_add(context, BUFFER_SIP_RESPONSE_LINE, line);
        message_add(context, BUFFER_SIP_PROTOCOL, first);
        message_add(context, BUFFER_SIP_STAT_CODE, second);
        message_add(context, BUFFER_SIP_STAT_MSG, rest);
        return true;
    }
    if (!slice_starts_with_nocase(rest, SLICE("SIP/")))
        return false;
    message_add(context, BUFFER_SIP_REQUEST_LINE, line);
    message_add(context, BUFFER_SIP_METHOD, first);
    message_add(context, BUFFER_SIP_URI, second);
    message_add(context, BUFFER_SIP_PROTOCOL, rest);
    return true;
}

static const struct {
    const char *name;
    uint8_t short_name;
    enum buffer buffer;
} headers[] = {
    {"from", 'f', BUFFER_SIP_FROM},
    {"to", 't', BUFFER_SIP_TO},
    {"via", 'v', BUFFER_SIP_VIA},
    {"user-agent", 0, BUFFER_SIP_USER_AGENT},
    {"content-type", 'c', BUFFER_SIP_CONTENT_TYPE},
    {"content-length", 'l', BUFFER_SIP_CONTENT_LENGTH},
};

static void add_headers(struct proto_context *context, struct slice lines)
{
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        for (struct slice rest = lines; rest.length && proto_wants(context, headers[i].buffer);) {
            struct slice value = slice_split(&rest, '\n');
            struct slice name = slice_trim(slice_split(&value, ':'));
            if (name.length == 1
                    ? ascii_lower(name.data[0]) == headers[i].short_name && name.data[0]
                    : slice_equal_nocase(name, slice_of_string(headers[i].name)))
                message_add(context, headers[i].buffer, slice_trim(value));
        }
    }
}

static void deliver(struct sip *sip, struct proto_context *context, struct slice text,
                    size_t head_length)
{
    struct slice head = slice_head(text, head_length ? head_length : text.length);
    struct slice rest = head;
    context->boundary = true;
    message_begin(context, context->direction, sip->transactions);
    if (!add_first_line(context, slice_trim(slice_split(&rest, '\n')))) {
        proto_anomaly(context, COUNTER_SIP_INVALID);
        return;
    }
    sip->transactions++;
    message_add(context, BUFFER_SIP_HEADER, head);
    add_headers(context, rest);
    if (text.length > head.length) {
        message_add(context, BUFFER_SIP_BODY, slice_from(text, head.length));
        sdp_add(context, slice_from(text, head.length));
    }
    message_send(context, MESSAGE_LOG);
}

/* Line breaks between messages keep a connection alive. */
static struct slice without_keep_alive(struct slice data)
{
    while (data.length && (ascii_is_space(data.data[0]) || !data.data[0]))
        data = slice_from(data, 1);
    return data;
}

static void read_datagram(struct sip *sip, struct proto_context *context, struct slice data)
{
    data = without_keep_alive(data);
    if (!data.length)
        return;
    size_t head_length = find_head_end(data, 0);
    if (!head_length)
        proto_anomaly(context, COUNTER_SIP_INCOMPLETE);
    deliver(sip, context, data, head_length);
}

/* Takes the headers from `data`, unless they lie whole in it. False if more is needed. */
static bool read_head(struct sip_stream *stream, struct proto_context *context, struct slice *data)
{
    struct slice text = slice_head(*data, MAX_HEAD);
    size_t length = stream->held.length ? 0 : find_head_end(text, 0);
    while (!length && data->length) {
        size_t searched = stream->held.length;
        struct slice line = slice_head(*data, MAX_HEAD - searched);
        size_t end = slice_find_byte(line, '\n');
        line.length = end == SLICE_NOT_FOUND ? line.length : end + 1;
        *data = slice_from(*data, line.length);
        framing_keep(&stream->held, context, line);
        text = bytes_slice(&stream->held);
        length = find_head_end(text, searched);
        if (!length && text.length == MAX_HEAD) {
            counter_bump(context->counters, COUNTER_SIP_TOO_LONG);
            length = MAX_HEAD;
        }
    }
    stream->head_length = (uint32_t)length;
    stream->body_length = content_length(slice_head(text, length));
    return length > 0;
}

static enum probe_result probe_text(struct slice data)
{
    static const char *const beginnings[] = {"/2.0 ", " sip:", " sips:", " tel:"};
    size_t length = 0;
    while (length < MIN_OF(data.length, MAX_METHOD) && (uint8_t)(data.data[length] - 'A') < 26)
        length++;
    if (length == data.length)
        return PROBE_MORE;
    if (length < 3)
        return PROBE_NO;
    bool response = slice_equal(slice_head(data, length), SLICE("SIP"));
    struct slice rest = slice_from(data, length);
    for (size_t i = !response; i < (response ? 1 : COUNT_OF(beginnings)); i++) {
        struct slice beginning = slice_of_string(beginnings[i]);
        if (slice_starts_with_nocase(rest, beginning))
            return response ? PROBE_SERVER : PROBE_CLIENT;
        if (slice_starts_with_nocase(beginning, rest))
            return PROBE_MORE;
    }
    return PROBE_NO;
}

static void read_stream(struct sip *sip, struct proto_context *context, struct slice data)
{
    struct sip_stream *stream = &sip->streams[context->direction];
    if (stream->lost)
        stream->lost =
            !framing_find(&stream->held, context, &data, probe_text, COUNTER_SIP_LOST_BYTES);
    while (data.length) {
        size_t skipped = MIN_OF(stream->skip, data.length);
        stream->skip -= skipped;
        data = slice_from(data, skipped);
        if (!stream->held.length)
            data = without_keep_alive(data);
        if (!stream->head_length && !read_head(stream, context, &data))
            return;
        size_t kept = MIN_OF(stream->body_length, MAX_BODY);
        struct slice text;
        enum peek_result result =
            record_peek(&stream->held, context, &data, stream->head_length + kept, &text);
        if (result == PEEK_WAIT)
            return;
        if (result == PEEK_READY)
            deliver(sip, context, text, stream->head_length);
        if (kept < stream->body_length)
            counter_bump(context->counters, COUNTER_SIP_TOO_LONG);
        record_consume(&stream->held, &data, stream->head_length + kept);
        stream->skip = stream->body_length - kept;
        stream->head_length = 0;
    }
}

static void sip_parse(void *state, struct proto_context *context, struct slice data)
{
    (context->key->protocol == IP_UDP ? read_datagram : read_stream)(state, context, data);
}

static void sip_finish(void *state, struct proto_context *context)
{
    struct sip *sip = state;
    struct sip_stream *stream = &sip->streams[context->direction];
    if (stream->held.length && !stream->lost) {
        proto_anomaly(context, COUNTER_SIP_INCOMPLETE);
        deliver(sip, context, bytes_slice(&stream->held), stream->head_length);
    }
    stream->held.length = stream->head_length = 0;
    stream->skip = 0;
}

static void sip_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct sip_stream *stream = &((struct sip *)state)->streams[context->direction];
    uint64_t left = stream->skip;
    if (stream->head_length)
        left = stream->body_length - (stream->held.length - stream->head_length);
    sip_finish(state, context);
    stream->lost = length > left;
    stream->skip = stream->lost ? 0 : left - length;
}

static void *sip_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct sip));
}

static void sip_close(void *state, struct pool *pool)
{
    struct sip *sip = state;
    bytes_free(&sip->streams[TO_SERVER].held, pool);
    bytes_free(&sip->streams[TO_CLIENT].held, pool);
    pool_give(pool, sip, sizeof *sip);
}

static enum probe_result sip_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    while (slice_starts_with(data, SLICE("\r\n")))
        data = slice_from(data, 2);
    enum probe_result result = probe_text(data);
    /* On SIP's own port, a flow may begin with any datagram that keeps a NAT binding open. */
    if (result < PROBE_CLIENT && input->protocol == IP_UDP)
        return probe_has_port(input, SIP_PORT) ? PROBE_EITHER : PROBE_NO;
    return result >= PROBE_CLIENT && !input->midstream ? PROBE_EITHER : result;
}

static void sip_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    (void)config;
    json_open_object(json, "sip");
    json_field(json, "method", message, BUFFER_SIP_METHOD);
    json_field(json, "uri", message, BUFFER_SIP_URI);
    json_field(json, "version", message, BUFFER_SIP_PROTOCOL);
    json_field(json, "request_line", message, BUFFER_SIP_REQUEST_LINE);
    json_field(json, "code", message, BUFFER_SIP_STAT_CODE);
    json_field(json, "reason", message, BUFFER_SIP_STAT_MSG);
    json_field(json, "response_line", message, BUFFER_SIP_RESPONSE_LINE);
    sdp_describe(message, json);
    json_close_object(json);
}

const struct protocol protocol_sip = {
    .name = "sip",
    .passed_over = COUNTER_SIP_LOST_BYTES,
    .help = "SIP over UDP and TCP",
    .setting = "sip",
    .over_tcp = true,
    .over_udp = true,
    .traits = TRAIT_GUIDES_TRACKING,
    .usual_port = SIP_PORT,
    .probe = sip_probe,
    .search = sip_probe,
    .open = sip_open,
    .parse = sip_parse,
    .gap = sip_gap,
    .finish = sip_finish,
    .close = sip_close,
    .described = BUFFER_BIT(BUFFER_SIP_METHOD) | BUFFER_BIT(BUFFER_SIP_URI) |
                 BUFFER_BIT(BUFFER_SIP_PROTOCOL) | BUFFER_BIT(BUFFER_SIP_REQUEST_LINE) |
                 BUFFER_BIT(BUFFER_SIP_STAT_CODE) | BUFFER_BIT(BUFFER_SIP_STAT_MSG) |
                 BUFFER_BIT(BUFFER_SIP_RESPONSE_LINE) | BUFFER_BIT(BUFFER_SDP_TEXT),
    .describe = sip_describe,
};

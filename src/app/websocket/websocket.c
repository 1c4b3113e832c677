/*
 * WebSocket (RFC 6455) with permessage-deflate (RFC 7692), after an HTTP upgrade. Each frame is a
 * transaction. A fragmented message's payload comes with its last frame.
 */
#include "websocket.h"

#include <isa-l/igzip_lib.h>

#include "wire/framing.h"

enum {
    MASKED = 0x80,
    SHORT_LENGTH = 0x7f,
    LENGTH_IN_2 = 126,
    LENGTH_IN_8 = 127,
    MASK_SIZE = 4,
    LONGEST_HEADER = 14,
    USUAL_MAX_PAYLOAD = 65535,
    /* Later messages refer to this one's end, so it is inflated so far past the limit. */
    MOST_INFLATED_LIMITS = 16,
};

struct side {
    struct bytes message, control; /* unmasked */
    struct bytes inflated;         /* only its room is used, until the message is forgotten */
    struct inflate_state *inflater;
    uint64_t length, taken; /* of this frame's payload */
    uint8_t header[LONGEST_HEADER], header_length;
    bool in_payload, lost;
    bool compressed, cut; /* the message */
    bool overflowed;      /* ...passed the limit in this frame, which alone would fit */
};

struct websocket {
    struct side sides[2];
    uint64_t transactions;
};

static size_t max_payload(const struct proto_context *context)
{
    uint64_t setting = context->config->own[APP_WEBSOCKET][WEBSOCKET_MAX_PAYLOAD];
    return setting ? setting : USUAL_MAX_PAYLOAD;
}

static bool logs_payload(const struct proto_context *context)
{
    return context->config->own[APP_WEBSOCKET][WEBSOCKET_PAYLOAD_LOGGED];
}

static bool wants_payload(const struct proto_context *context)
{
    return proto_wants(context, BUFFER_WEBSOCKET_PAYLOAD) ||
           proto_wants(context, BUFFER_APP_EVENT) || logs_payload(context);
}

static size_t header_size(const uint8_t *header)
{
    unsigned length = header[1] & SHORT_LENGTH;
    size_t extended = length == LENGTH_IN_8 ? 8 : 2;
    return 2 + (length >= LENGTH_IN_2 ? extended : 0) + (header[1] & MASKED ? MASK_SIZE : 0);
}

static uint64_t payload_length(const uint8_t *header)
{
    unsigned length = header[1] & SHORT_LENGTH;
    if (length == LENGTH_IN_8)
        return load_be64(header + 2);
    return length == LENGTH_IN_2 ? load_be16(header + 2) : length;
}

/* NULL if there is none. */
static const uint8_t *mask_of(const struct side *side)
{
    return side->header[1] & MASKED ? side->header + header_size(side->header) - MASK_SIZE : NULL;
}

static void forget_history(struct side *side, struct pool *pool)
{
    pool_give(pool, side->inflater, sizeof *side->inflater);
    side->inflater = NULL;
}

/* The sender leaves out the four bytes with which each message ends. */
static struct slice inflate_message(struct side *side, struct proto_context *context)
{
    if (!side->inflater && (side->inflater = framing_new(context, sizeof *side->inflater)))
        isal_inflate_init(side->inflater);
    struct inflate_state *state = side->inflater;
    if (!state || (!side->cut && !framing_keep(&side->message, context, SLICE("\0\0\xff\xff"))))
        return SLICE("");
    size_t limit = max_payload(context), length = 0;
    /* Scratch memory would keep this much for every tiny message of a segment. */
    uint8_t *output = bytes_reserve(&side->inflated, context->pool, limit), excess[4096];
    if (!output) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        forget_history(side, context->pool);
        return SLICE("");
    }
    state->next_in = side->message.data;
    state->avail_in = side->message.length;
    int result = ISAL_DECOMP_OK;
    do {
        uint32_t room = length < limit ? (uint32_t)(limit - length) : (uint32_t)sizeof excess;
        state->next_out = length < limit ? output + length : excess;
        state->avail_out = room;
        result = isal_inflate(state);
        length += room - state->avail_out;
    } while (result == ISAL_DECOMP_OK && !state->avail_out &&
             length <= MOST_INFLATED_LIMITS * limit);
    if (length > limit)
        proto_anomaly(context, COUNTER_WEBSOCKET_REASSEMBLY_LIMIT);
    if (result != ISAL_DECOMP_OK)
        proto_anomaly(context, COUNTER_WEBSOCKET_FAILED_DECOMPRESSION);
    if (result != ISAL_DECOMP_OK || side->cut || !state->avail_out ||
        state->block_state == ISAL_BLOCK_FINISH)
        forget_history(side, context->pool);
    return slice_of(output, MIN_OF(length, limit));
}

static void add_payload(struct proto_context *context, struct slice payload)
{
    payload = payload.data ? payload : SLICE("");
    message_add(context, BUFFER_WEBSOCKET_PAYLOAD, payload);
    if (logs_payload(context))
        message_add_known(context, BUFFER_WEBSOCKET_LOGGED_PAYLOAD, payload);
}

static void add_message(struct side *side, struct proto_context *context)
{
    bool inflates = side->compressed && side->message.length;
    add_payload(context, inflates ? inflate_message(side, context) : bytes_slice(&side->message));
}

static void forget_message(struct side *side, struct pool *pool)
{
    bytes_free(&side->message, pool);
    bytes_free(&side->inflated, pool);
    side->compressed = side->cut = false;
}

/* Has rules see a message whose last frame will not come. */
static void abandon_message(struct websocket *flow, struct side *side,
                            struct proto_context *context)
{
    if (side->message.length) {
        side->cut = true;
        message_begin(context, context->direction, flow->transactions++);
        add_message(side, context);
        message_send(context, 0);
    }
    forget_message(side, context->pool);
}

static void end_frame(struct websocket *flow, struct side *side, struct proto_context *context)
{
    uint8_t first = side->header[0];
    bool ends_message = !(first & WEBSOCKET_CONTROL) && (first & WEBSOCKET_FIN);
    if (side->length > max_payload(context))
        proto_anomaly(context, COUNTER_WEBSOCKET_SKIP_END);
    if (side->overflowed)
        proto_anomaly(context, COUNTER_WEBSOCKET_REASSEMBLY_LIMIT);
    side->overflowed = false;
    message_begin(context, context->direction, flow->transactions++);
    message_add_number(context, BUFFER_WEBSOCKET_START, first, true);
    if (mask_of(side))
        message_add_number(context, BUFFER_WEBSOCKET_MASK, load_be32(mask_of(side)), true);
    if (ends_message)
        add_message(side, context);
    else if (first & WEBSOCKET_CONTROL)
        add_payload(context, bytes_slice(&side->control));
    message_send(context, MESSAGE_LOG);
    if (ends_message)
        forget_message(side, context->pool);
    bytes_free(&side->control, context->pool);
    side->in_payload = false;
    side->header_length = 0;
}

static void begin_frame(struct websocket *flow, struct side *side, struct proto_context *context)
{
    uint8_t first = side->header[0];
    side->in_payload = true;
    side->length = payload_length(side->header);
    side->taken = 0;
    if (!(first & WEBSOCKET_CONTROL) && (first & WEBSOCKET_OPCODE)) {
        abandon_message(flow, side, context);
        side->compressed = first & WEBSOCKET_COMPRESSED;
    }
}

static void keep_payload(struct side *side, struct proto_context *context, struct slice piece)
{
    bool control = side->header[0] & WEBSOCKET_CONTROL;
    struct bytes *kept = control ? &side->control : &side->message;
    if (side->cut && !control && side->compressed)
        return;
    size_t start = kept->length;
    struct slice fitting = slice_head(piece, max_payload(context) - start);
    bool whole = framing_keep(kept, context, fitting) && fitting.length == piece.length;
    const uint8_t *mask = mask_of(side);
    for (size_t i = 0; mask && start + i < kept->length; i++)
        kept->data[start + i] ^= mask[(side->taken + i) % MASK_SIZE];
    if (whole || control || side->cut)
        return;
    side->cut = true;
    side->overflowed = side->length <= max_payload(context);
}

/* After a gap, only a segment that is one whole, ordinary frame is trusted. */
static bool is_one_frame(struct slice data, enum direction direction)
{
    enum { RESERVED = 0x30 };
    return data.length >= 2 && data.length >= header_size(data.data) &&
           !(data.data[0] & RESERVED) && websocket_opcode_name(data.data[0]) &&
           ((data.data[1] & MASKED) != 0) == (direction == TO_SERVER) &&
           payload_length(data.data) == data.length - header_size(data.data);
}

static void websocket_parse(void *state, struct proto_context *context, struct slice data)
{
    struct websocket *flow = state;
    struct side *side = &flow->sides[context->direction];
    side->lost = side->lost && !is_one_frame(data, context->direction);
    if (side->lost)
        counter_add(context->counters, COUNTER_WEBSOCKET_LOST_BYTES, data.length);
    while (data.length && !side->lost) {
        if (!side->in_payload) {
            cursor_u8(&data, &side->header[side->header_length++]);
            if (side->header_length < 2 || side->header_length < header_size(side->header))
                continue;
            begin_frame(flow, side, context);
        }
        struct slice piece = slice_head(data, side->length - side->taken);
        data = slice_from(data, piece.length);
        if (piece.length && wants_payload(context))
            keep_payload(side, context, piece);
        side->taken += piece.length;
        if (side->taken == side->length)
            end_frame(flow, side, context);
    }
}

static void websocket_finish(void *state, struct proto_context *context)
{
    struct websocket *flow = state;
    struct side *side = &flow->sides[context->direction];
    side->cut = true;
    if (side->in_payload)
        end_frame(flow, side, context);
    abandon_message(flow, side, context);
    forget_history(side, context->pool);
    side->header_length = 0;
    side->lost = true;
}

static void websocket_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct websocket *flow = state;
    struct side *side = &flow->sides[context->direction];
    if (!side->in_payload || length > side->length - side->taken) {
        websocket_finish(state, context);
        return;
    }
    /* The bytes on both sides of the gap are inspected apart, and compressed ones only before it.
     */
    if (!(side->header[0] & WEBSOCKET_CONTROL)) {
        bool compressed = side->compressed;
        abandon_message(flow, side, context);
        side->compressed = side->cut = compressed;
        forget_history(side, context->pool);
    }
    side->taken += length;
    if (side->taken == side->length)
        end_frame(flow, side, context);
}

static void *websocket_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct websocket));
}

static void websocket_close(void *state, struct pool *pool)
{
    struct websocket *flow = state;
    for (size_t i = 0; i < COUNT_OF(flow->sides); i++) {
        bytes_free(&flow->sides[i].message, pool);
        bytes_free(&flow->sides[i].control, pool);
        forget_history(&flow->sides[i], pool);
    }
    pool_give(pool, flow, sizeof *flow);
}

static const struct setting_row settings[] = {
    {"max-payload-size", SETTING_SIZE, "65535", "How much of a message is inspected", .least = 1,
     .most = 16 << 20},
    {0},
};

static bool configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    return setting_read_number(node, settings, &config->own[APP_WEBSOCKET][WEBSOCKET_MAX_PAYLOAD],
                               error);
}

const struct protocol protocol_websocket = {
    .name = "websocket",
    .passed_over = COUNTER_WEBSOCKET_LOST_BYTES,
    .help = "WebSocket, after an HTTP/1 upgrade",
    .setting = "websocket",
    .carries = "http http1",
    .settings = settings,
    .configure = configure,
    .alert_settings = websocket_alert_settings,
    .configure_alert = websocket_configure_alert,
    .over_tcp = true,
    .open = websocket_open,
    .parse = websocket_parse,
    .gap = websocket_gap,
    .finish = websocket_finish,
    .close = websocket_close,
    .logs_sender = proto_always_logs_sender,
    .described = BUFFER_BIT(BUFFER_WEBSOCKET_START) | BUFFER_BIT(BUFFER_WEBSOCKET_MASK) |
                 BUFFER_BIT(BUFFER_WEBSOCKET_LOGGED_PAYLOAD),
    .describe = websocket_describe,
    .describe_alert = websocket_describe_alert,
};

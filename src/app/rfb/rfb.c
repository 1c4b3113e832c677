/* The handshake of RFB, VNC's protocol (RFC 6143, 7.1 to 7.3). It is the only transaction. */
#include "numbers/rfb.h"
#include "wire/codes.h"
#include "wire/framing.h"

enum { RFB_PORT = 5900, VERSION_SIZE = 12, SERVER_INIT_SIZE = 24, LONGEST_TEXT = 4096 };
enum { SECURITY_INVALID, SECURITY_NONE, SECURITY_VNC };
enum { RESULT_OK, RESULT_FAILED, RESULT_TOO_MANY };

enum step {
    SERVER_VERSION,
    CLIENT_VERSION,
    OFFERED_TYPES,
    CHOSEN_TYPE,
    DICTATED_TYPE, /* in version 3.3, instead of those two */
    CHALLENGE,
    RESPONSE,
    RESULT,
    REASON,
    CLIENT_INIT,
    SERVER_INIT,
    DONE
};

/* A message has a fixed part, whose last `count_size` bytes count those that follow it. */
static const struct {
    enum direction direction;
    uint8_t size, count_size;
} steps[DONE] = {
    [SERVER_VERSION] = {TO_CLIENT, VERSION_SIZE, 0},
    [CLIENT_VERSION] = {TO_SERVER, VERSION_SIZE, 0},
    [OFFERED_TYPES] = {TO_CLIENT, 1, 1},
    [CHOSEN_TYPE] = {TO_SERVER, 1, 0},
    [DICTATED_TYPE] = {TO_CLIENT, 4, 0},
    [CHALLENGE] = {TO_CLIENT, 16, 0},
    [RESPONSE] = {TO_SERVER, 16, 0},
    [RESULT] = {TO_CLIENT, 4, 0},
    [REASON] = {TO_CLIENT, 4, 4},
    [CLIENT_INIT] = {TO_SERVER, 1, 0},
    [SERVER_INIT] = {TO_CLIENT, SERVER_INIT_SIZE, 4},
};

struct rfb {
    struct bytes held;
    struct bytes messages[DONE]; /* each after the number of its step */
    enum step step;
    unsigned minor; /* of the client's version */
    bool finished[2];
};

static enum probe_result version_begins(struct slice data)
{
    static const char shape[] = "RFB 000.000\n";
    for (size_t i = 0; i < MIN_OF(data.length, VERSION_SIZE); i++)
        if (shape[i] == '0' ? !ascii_is_digit(data.data[i]) : data.data[i] != (uint8_t)shape[i])
            return PROBE_NO;
    return data.length < VERSION_SIZE ? PROBE_MORE : PROBE_EITHER;
}

static enum probe_result rfb_probe(const struct probe_input *input)
{
    return version_begins(input->data);
}

/* `fresh` is the step that has just been read, or DONE. */
static void send_handshake(const struct rfb *rfb, struct proto_context *context, enum step fresh)
{
    message_begin(context, context->direction, 0);
    for (enum step step = 0; step < DONE; step++) {
        struct slice kept = bytes_slice(&rfb->messages[step]), wire = slice_from(kept, 1);
        if (!kept.length)
            continue;
        message_add_known(context, BUFFER_RFB_STEPS, kept);
        if (step == CHOSEN_TYPE || step == DICTATED_TYPE)
            message_add_number(context, BUFFER_RFB_SECURITY_TYPE, load_be(wire), step == fresh);
        else if (step == RESULT)
            message_add_number(context, BUFFER_RFB_SECURITY_RESULT, load_be(wire), step == fresh);
        else if (step == SERVER_INIT)
            message_add(context, BUFFER_RFB_NAME, slice_from(wire, SERVER_INIT_SIZE));
    }
    message_send(context, rfb->step == DONE ? MESSAGE_LOG : 0);
}

static void abandon(struct rfb *rfb, struct proto_context *context)
{
    rfb->step = DONE;
    send_handshake(rfb, context, DONE);
}

static enum step stop_at(struct proto_context *context, enum counter anomaly)
{
    proto_anomaly(context, anomaly);
    return DONE;
}

static enum step step_after_type(const struct rfb *rfb, struct proto_context *context,
                                 uint64_t type)
{
    if (type == SECURITY_NONE)
        return rfb->minor >= 8 ? RESULT : CLIENT_INIT;
    if (type == SECURITY_INVALID && rfb->step == DICTATED_TYPE)
        return REASON;
    return type == SECURITY_VNC ? CHALLENGE
                                : stop_at(context, COUNTER_RFB_UNIMPLEMENTED_SECURITY_TYPE);
}

static enum step step_after(struct rfb *rfb, struct proto_context *context, struct slice wire)
{
    uint64_t minor = 0;
    if (rfb->step <= CLIENT_VERSION && version_begins(wire) == PROBE_NO)
        return stop_at(context, COUNTER_RFB_MALFORMED_MESSAGE);
    switch (rfb->step) {
    case CLIENT_VERSION:
        slice_to_number(slice_of(wire.data + strlen("RFB 003."), 3), 10, &minor);
        rfb->minor = slice_starts_with(wire, SLICE("RFB 003")) ? (unsigned)minor : 8;
        return rfb->minor >= 7 ? OFFERED_TYPES : DICTATED_TYPE;
    case OFFERED_TYPES:
        return wire.data[0] ? CHOSEN_TYPE : REASON;
    case CHOSEN_TYPE:
    case DICTATED_TYPE:
        return step_after_type(rfb, context, load_be(wire));
    case RESULT:
        if (load_be(wire) > RESULT_TOO_MANY)
            return stop_at(context, COUNTER_RFB_UNKNOWN_SECURITY_RESULT);
        return load_be(wire) == RESULT_OK ? CLIENT_INIT : REASON;
    case REASON:
        return DONE;
    default:
        return rfb->step + 1;
    }
}

static enum peek_result take_message(struct rfb *rfb, struct proto_context *context,
                                     struct slice *data, struct slice *wire)
{
    size_t size = steps[rfb->step].size;
    enum peek_result result = record_peek(&rfb->held, context, data, size, wire);
    if (result != PEEK_READY)
        return result;
    uint64_t more = load_be(slice_from(*wire, size - steps[rfb->step].count_size));
    result = record_take(&rfb->held, context, data, size + MIN_OF(more, LONGEST_TEXT), wire);
    if (result == PEEK_READY && more > LONGEST_TEXT)
        counter_bump(context->counters, COUNTER_RFB_ABANDONED);
    return result;
}

static bool keep_message(struct rfb *rfb, struct proto_context *context, struct slice wire)
{
    struct bytes *kept = &rfb->messages[rfb->step];
    uint8_t step = (uint8_t)rfb->step;
    if (framing_keep(kept, context, slice_of(&step, 1)) && framing_keep(kept, context, wire))
        return true;
    kept->length = 0;
    return false;
}

static void rfb_parse(void *state, struct proto_context *context, struct slice data)
{
    struct rfb *rfb = state;
    while (data.length && rfb->step != DONE) {
        struct slice wire;
        enum step step = rfb->step;
        if (steps[step].direction != context->direction) {
            proto_anomaly(context, COUNTER_RFB_CONFUSED_STATE);
            abandon(rfb, context);
            return;
        }
        enum peek_result result = take_message(rfb, context, &data, &wire);
        if (result == PEEK_WAIT)
            return;
        if (result == PEEK_FAILED || !keep_message(rfb, context, wire)) {
            abandon(rfb, context);
            return;
        }
        rfb->step = step_after(rfb, context, wire);
        send_handshake(rfb, context, step);
        context->boundary = true;
    }
}

static void rfb_gap(void *state, struct proto_context *context, uint64_t length)
{
    (void)length;
    struct rfb *rfb = state;
    if (rfb->step != DONE) {
        counter_bump(context->counters, COUNTER_RFB_ABANDONED);
        abandon(rfb, context);
    }
}

static void rfb_finish(void *state, struct proto_context *context)
{
    struct rfb *rfb = state;
    rfb->finished[context->direction] = true;
    if (rfb->step != DONE && rfb->finished[!context->direction])
        abandon(rfb, context);
}

static void *rfb_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct rfb));
}

static void rfb_close(void *state, struct pool *pool)
{
    struct rfb *rfb = state;
    bytes_free(&rfb->held, pool);
    for (enum step step = 0; step < DONE; step++)
        bytes_free(&rfb->messages[step], pool);
    pool_give(pool, rfb, sizeof *rfb);
}

static void write_version(struct text *json, const char *key, struct slice wire)
{
    if (!wire.length)
        return;
    json_open_object(json, key);
    json_bytes(json, "major", slice_of(wire.data + strlen("RFB "), 3));
    json_bytes(json, "minor", slice_of(wire.data + strlen("RFB 003."), 3));
    json_close_object(json);
}

static void write_authentication(struct text *json, const struct slice wires[DONE])
{
    static const char *const results[] = {"OK", "FAIL", "TOOMANY"};
    json_open_object(json, "authentication");
    struct slice type = wires[wires[CHOSEN_TYPE].length ? CHOSEN_TYPE : DICTATED_TYPE];
    if (type.length)
        json_number(json, "security_type", load_be(type));
    if (wires[CHALLENGE].length) {
        json_open_object(json, "vnc");
        json_hex_string(json, "challenge", wires[CHALLENGE]);
        if (wires[RESPONSE].length)
            json_hex_string(json, "response", wires[RESPONSE]);
        json_close_object(json);
    }
    uint32_t result = (uint32_t)load_be(wires[RESULT]);
    if (result >= COUNT_OF(results)) {
        json_raw(json, "security_result", SLICE("\""));
        text_format(json, "UNKNOWN (%u)\"", result);
    } else if (wires[RESULT].length) {
        json_string(json, "security_result", results[result]);
    }
    json_close_object(json);
}

static void write_framebuffer(struct text *json, struct slice wire)
{
    const uint8_t *format = wire.data + 4;
    json_open_object(json, "framebuffer");
    json_number(json, "width", load_be16(wire.data));
    json_number(json, "height", load_be16(wire.data + 2));
    json_bytes(json, "name", slice_from(wire, SERVER_INIT_SIZE));
    json_open_object(json, "pixel_format");
    json_number(json, "bits_per_pixel", format[0]);
    json_number(json, "depth", format[1]);
    json_bool(json, "big_endian", format[2]);
    json_bool(json, "true_color", format[3]);
    json_number(json, "red_max", load_be16(format + 4));
    json_number(json, "green_max", load_be16(format + 6));
    json_number(json, "blue_max", load_be16(format + 8));
    json_number(json, "red_shift", format[10]);
    json_number(json, "green_shift", format[11]);
    json_number(json, "blue_shift", format[12]);
    json_close_object(json);
    json_close_object(json);
}

static void rfb_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    (void)config;
    struct slice wires[DONE] = {0};
    for (const struct field *at = NULL; (at = message_next(message, BUFFER_RFB_STEPS, at));)
        wires[at->value.data[0]] = slice_from(at->value, 1);
    json_open_object(json, "rfb");
    write_version(json, "server_protocol_version", wires[SERVER_VERSION]);
    write_version(json, "client_protocol_version", wires[CLIENT_VERSION]);
    write_authentication(json, wires);
    if (wires[REASON].length)
        json_bytes(json, "server_security_failure_reason",
                   slice_from(wires[REASON], steps[REASON].size));
    if (wires[CLIENT_INIT].length)
        json_bool(json, "screen_shared", wires[CLIENT_INIT].data[0]);
    if (wires[SERVER_INIT].length)
        write_framebuffer(json, wires[SERVER_INIT]);
    json_close_object(json);
}

const struct protocol protocol_rfb = {
    .name = "rfb",
    .help = "The handshake of RFB, which is VNC's protocol",
    .setting = "rfb",
    .traits = TRAIT_NO_TX_ID,
    .over_tcp = true,
    .usual_port = RFB_PORT,
    .first_bytes = BYTE_RANGES("RR"),
    .probe = rfb_probe,
    .open = rfb_open,
    .parse = rfb_parse,
    .gap = rfb_gap,
    .finish = rfb_finish,
    .close = rfb_close,
    .described = BUFFER_BIT(BUFFER_RFB_STEPS),
    .describe = rfb_describe,
};

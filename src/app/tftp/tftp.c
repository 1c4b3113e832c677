/*
 * TFTP (RFC 1350). Each request is a transaction. The server answers from a new port, so a request
 * announces a flow to the client's port, which is tftp-data.
 */
#include "sounder/announcer.h"
#include "transfer.h"
#include "wire/framing.h"

enum { TFTP_PORT = 69 };

struct tftp {
    uint64_t transactions;
    struct tftp_transfer transfer;
};

struct request {
    uint16_t opcode;
    struct slice name;
    const char *mode;
};

static bool read_request(struct slice data, struct request *request)
{
    static const char *const modes[] = {"octet", "netascii", "mail"};
    struct slice mode;
    if (!cursor_be16(&data, &request->opcode) ||
        (request->opcode != TFTP_READ && request->opcode != TFTP_WRITE) ||
        !tftp_take_string(&data, &request->name) || !tftp_take_string(&data, &mode))
        return false;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        request->mode = modes[i];
        if (slice_equal_nocase(mode, slice_of_string(modes[i])))
            return true;
    }
    return false;
}

static enum probe_result tftp_probe(const struct probe_input *input)
{
    struct request request;
    if (read_request(input->data, &request))
        return PROBE_CLIENT;
    bool has_opcode = input->data.length >= 4 && load_be16(input->data.data) >= TFTP_READ &&
                      load_be16(input->data.data) <= TFTP_OPTIONS;
    return has_opcode && input->destination_port == TFTP_PORT ? PROBE_CLIENT : PROBE_NO;
}

static void announce_transfer(const struct tftp_transfer *transfer, struct proto_context *context)
{
    struct expectation expectation = {
        .port = context->key->ports[context->client_side],
        .app = APP_TFTP_DATA,
        .direction = transfer->direction,
        .name_length = transfer->name_length,
    };
    memcpy(expectation.name, transfer->name, transfer->name_length);
    context->expect(context, &expectation);
}

static void tftp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct tftp *tftp = state;
    struct request request;
    if (context->app != APP_TFTP || context->direction != TO_SERVER ||
        !read_request(data, &request)) {
        if (!tftp_transfer_take(&tftp->transfer, context, data))
            proto_anomaly(context, COUNTER_TFTP_MALFORMED);
        return;
    }
    tftp_transfer_end(&tftp->transfer, context, false);
    tftp_transfer_begin(&tftp->transfer, tftp->transactions,
                        request.opcode == TFTP_READ ? TO_CLIENT : TO_SERVER, request.name);
    announce_transfer(&tftp->transfer, context);
    message_begin(context, TO_SERVER, tftp->transactions++);
    message_add(context, BUFFER_TFTP_REQUEST, data);
    message_send(context, MESSAGE_LOG);
}

static void tftp_finish(void *state, struct proto_context *context)
{
    tftp_transfer_end(&((struct tftp *)state)->transfer, context, false);
}

static void *tftp_open(struct proto_context *context)
{
    struct tftp *tftp = pool_zeroed(context->pool, sizeof *tftp);
    const struct expectation *expected = context->expectation;
    /* The server begins the announced flow, so its directions are the other way round. */
    if (tftp && expected)
        tftp_transfer_begin(&tftp->transfer, 0,
                            expected->direction == TO_SERVER ? TO_CLIENT : TO_SERVER,
                            slice_of(expected->name, expected->name_length));
    return tftp;
}

static void tftp_close(void *state, struct pool *pool)
{
    struct tftp *tftp = state;
    file_free(tftp->transfer.file, pool);
    pool_give(pool, tftp, sizeof *tftp);
}

static void tftp_describe(const struct message *message, const struct proto_config *config,
                          struct text *json)
{
    (void)config;
    const struct field *wire = message_find(message, BUFFER_TFTP_REQUEST);
    struct request request;
    if (!wire || !read_request(wire->value, &request))
        return;
    json_open_object(json, "tftp");
    json_string(json, "packet", request.opcode == TFTP_READ ? "read" : "write");
    json_bytes(json, "file", request.name);
    json_string(json, "mode", request.mode);
    json_close_object(json);
}

static bool is_request(const struct packet *packet)
{
    struct request request;
    return read_request(packet_payload(packet), &request);
}

static bool may_control(const struct packet *packet)
{
    return packet->destination_port == TFTP_PORT || is_request(packet);
}

const struct announcer announcer_tftp = {IP_UDP, may_control, is_request};

const struct protocol protocol_tftp = {
    .name = "tftp",
    .help = "TFTP's requests",
    .setting = "tftp",
    .traits = TRAIT_NO_TX_ID | TRAIT_GUIDES_TRACKING,
    .over_udp = true,
    .usual_port = TFTP_PORT,
    .first_bytes = BYTE_RANGES("\0\0"),
    .probe = tftp_probe,
    .open = tftp_open,
    .parse = tftp_parse,
    .finish = tftp_finish,
    .close = tftp_close,
    .described = BUFFER_BIT(BUFFER_TFTP_REQUEST),
    .describe = tftp_describe,
};

const struct protocol protocol_tftp_data = {
    .name = "tftp-data",
    .help = "The flows that TFTP's requests announce, as files",
    .setting = "tftp",
    .services = "tftp",
    .log_names = "",
    .traits = TRAIT_ANNOUNCED,
    .over_udp = true,
    .open = tftp_open,
    .parse = tftp_parse,
    .finish = tftp_finish,
    .close = tftp_close,
};

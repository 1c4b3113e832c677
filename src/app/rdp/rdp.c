/*
 * The start of an RDP connection (MS-RDPBCGR, 1.3.1.1), which is all that is not encrypted. Each
 * step is a transaction. If the ends agree on TLS, the flow goes to its parser.
 */
#include "rdp.h"

#include "certificates.h"
#include "numbers/tls.h"
#include "sounder/ber.h"
#include "wire/records.h"

enum { STEPS_BEFORE_TLS = 2 };
enum { RDP_PORT = 3389, TPKT_VERSION = 3, TPKT_SIZE = 4, TLS_HANDSHAKE = 0x16 };
enum { X224_REQUEST = 0xe0, X224_CONFIRM = 0xd0, X224_DATA = 0xf0 };
enum { CONNECTION_HEADER_SIZE = TPKT_SIZE + 7, DATA_HEADER_SIZE = TPKT_SIZE + 3, CODE_AT = 5 };

#define DESCRIBED (BUFFER_BIT(BUFFER_RDP_STEP) | BUFFER_BIT(BUFFER_RDP_DATA))
#define CONNECT_INITIAL SLICE("\x7f\x65")
#define CONNECT_RESPONSE SLICE("\x7f\x66")

struct rdp {
    uint64_t transactions;
    struct record_stream streams[2];
    bool done[2];
    bool tls_expected;
};

struct rdp_negotiation rdp_read_negotiation(struct slice data)
{
    struct rdp_negotiation read = {0};
    struct slice hash = SLICE("Cookie: mstshash=");
    /* A cookie or a routing token is a line, and a negotiation begins with a small number. */
    if (data.length && data.data[0] > RDP_NEGOTIATION_FAILURE) {
        struct slice line = slice_split(&data, '\n');
        line.length -= line.length && line.data[line.length - 1] == '\r';
        if (slice_starts_with(line, hash))
            read.cookie = slice_from(line, hash.length);
    }
    struct slice negotiation;
    if (cursor_take(&data, 8, &negotiation)) {
        read.type = negotiation.data[0];
        read.flags = negotiation.data[1];
        read.code = load_le32(negotiation.data + 4);
    }
    return read;
}

static enum probe_result packet_begins(struct slice data)
{
    if (data.data[0] != TPKT_VERSION || (data.length > 1 && data.data[1]))
        return PROBE_NO;
    if (data.length <= CODE_AT)
        return PROBE_MORE;
    unsigned size = load_be16(data.data + 2), header = data.data[TPKT_SIZE];
    uint8_t code = data.data[CODE_AT];
    if (code == X224_DATA)
        return header == 2 && size > DATA_HEADER_SIZE ? PROBE_EITHER : PROBE_NO;
    if (size < CONNECTION_HEADER_SIZE || header != size - TPKT_SIZE - 1)
        return PROBE_NO;
    return code == X224_REQUEST ? PROBE_CLIENT : code == X224_CONFIRM ? PROBE_SERVER : PROBE_NO;
}

/* Other protocols use X.224 too, so away from RDP's port it takes a cookie or a negotiation. */
static enum probe_result rdp_probe(const struct probe_input *input)
{
    enum probe_result result = input->data.length ? packet_begins(input->data) : PROBE_MORE;
    if (result <= PROBE_MORE || probe_has_port(input, RDP_PORT))
        return result;
    if (result == PROBE_EITHER || load_be16(input->data.data + 2) == CONNECTION_HEADER_SIZE)
        return PROBE_NO;
    static const char *const requests[] = {"Cookie: ", "tsv://", "\1"};
    static const char *const responses[] = {"\2", "\3"};
    struct slice rest = slice_from(input->data, CONNECTION_HEADER_SIZE);
    if (!rest.length)
        return PROBE_MORE;
    return result == PROBE_CLIENT ? probe_starts(rest, requests, COUNT_OF(requests), result)
                                  : probe_starts(rest, responses, COUNT_OF(responses), result);
}

static void send_step(struct proto_context *context, uint64_t transaction, enum rdp_step step,
                      struct slice data)
{
    message_begin(context, context->direction, transaction);
    message_add_number(context, BUFFER_RDP_STEP, step, true);
    message_add_known(context, BUFFER_RDP_DATA, data);
    message_send(context, MESSAGE_LOG);
}

void rdp_log_certificates(struct proto_context *context, struct slice list)
{
    if (!(context->logged & APP_BIT(APP_RDP)))
        return;
    enum app app = context->app;
    buffer_set wanted = context->wanted;
    uint32_t anomalies = context->event_count;
    context->app = APP_RDP;
    context->wanted = DESCRIBED;
    context->event_count = 0;
    send_step(context, STEPS_BEFORE_TLS, RDP_TLS_HANDSHAKE, list);
    context->app = app;
    context->wanted = wanted;
    context->event_count = anomalies;
}

/* The blocks follow the key "Duca" and a length, in the last member of T.125's Connect-Initial. */
static bool read_client_blocks(struct slice pdu, struct slice *blocks)
{
    enum { MEMBERS = 7, LONG_LENGTH = 0x80 };
    uint8_t identifier, length;
    struct slice members, key = SLICE("Duca");
    if (!ber_next(&pdu, &identifier, &members))
        return false;
    for (unsigned i = 0; i < MEMBERS; i++)
        if (!ber_next(&members, &identifier, blocks))
            return false;
    const uint8_t *found = memmem(blocks->data, blocks->length, key.data, key.length);
    return found && cursor_skip(blocks, (size_t)(found - blocks->data) + key.length) &&
           cursor_u8(blocks, &length) && cursor_skip(blocks, length >= LONG_LENGTH);
}

static bool parse_data(struct rdp *rdp, struct proto_context *context, struct slice pdu)
{
    bool client = context->direction == TO_SERVER;
    struct slice blocks = SLICE("");
    rdp->done[context->direction] = true;
    if (!slice_starts_with(pdu, client ? CONNECT_INITIAL : CONNECT_RESPONSE))
        return true; /* the start is over */
    if (client && !read_client_blocks(pdu, &blocks))
        return false;
    send_step(context, rdp->transactions++, client ? RDP_CONNECT_REQUEST : RDP_CONNECT_RESPONSE,
              blocks);
    return true;
}

static bool parse_packet(struct rdp *rdp, struct proto_context *context, struct slice packet)
{
    bool client = context->direction == TO_SERVER;
    if (packet.length <= CODE_AT)
        return false;
    unsigned code = packet.data[CODE_AT] & 0xf0U;
    if (code == X224_DATA)
        return parse_data(rdp, context, slice_from(packet, DATA_HEADER_SIZE));
    if (code != (client ? X224_REQUEST : X224_CONFIRM))
        return true; /* such as a disconnection */
    if (!cursor_skip(&packet, CONNECTION_HEADER_SIZE))
        return false;
    /* Every protocol but number 0 runs inside TLS. */
    struct rdp_negotiation negotiation = rdp_read_negotiation(packet);
    rdp->tls_expected = negotiation.type != RDP_NEGOTIATION_FAILURE && negotiation.code;
    send_step(context, rdp->transactions++, client ? RDP_INITIAL_REQUEST : RDP_INITIAL_RESPONSE,
              packet);
    return true;
}

static struct record_extent measure(void *state, struct proto_context *context, struct slice head)
{
    (void)state;
    bool sound = head.data[0] == TPKT_VERSION;
    if (sound && head.length < TPKT_SIZE)
        return (struct record_extent){TPKT_SIZE, 0};
    unsigned size = sound ? load_be16(head.data + 2) : 0;
    return record_of_length(context, size < TPKT_SIZE ? 0 : size, UINT16_MAX,
                            COUNTER_RDP_MALFORMED);
}

static const struct record_format format = {.shortest = 2,
                                            .measure = measure,
                                            .begins = packet_begins,
                                            .lost_bytes = COUNTER_RDP_LOST_BYTES};

static void rdp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct rdp *rdp = state;
    struct record_stream *stream = &rdp->streams[context->direction];
    struct slice given = data, packet;
    while (data.length && !rdp->done[context->direction]) {
        if (rdp->tls_expected && data.data[0] == TLS_HANDSHAKE && records_are_between(stream)) {
            context->switched = true;
            context->next_app = APP_TLS;
            context->unread = records_unread(given, data);
            return;
        }
        if (records_next(stream, &format, NULL, context, &data, &packet) &&
            !parse_packet(rdp, context, packet))
            proto_anomaly(context, COUNTER_RDP_MALFORMED);
    }
}

static void rdp_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct rdp *rdp = state;
    records_gap(&rdp->streams[context->direction], &format, context, length);
}

static void *rdp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct rdp));
}

static void rdp_close(void *state, struct pool *pool)
{
    struct rdp *rdp = state;
    records_free(rdp->streams, pool);
    pool_give(pool, rdp, sizeof *rdp);
}

const struct protocol protocol_rdp = {
    .name = "rdp",
    .passed_over = COUNTER_RDP_LOST_BYTES,
    .help = "The start of a remote desktop connection",
    .setting = "rdp",
    .traits = TRAIT_NO_TX_ID | TRAIT_GUIDES_TRACKING,
    .over_tcp = true,
    .usual_port = RDP_PORT,
    .first_bytes = BYTE_RANGES("\3\3"),
    .probe = rdp_probe,
    .open = rdp_open,
    .parse = rdp_parse,
    .gap = rdp_gap,
    .close = rdp_close,
    .described = DESCRIBED,
    .describe = rdp_describe,
};

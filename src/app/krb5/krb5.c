/* Kerberos 5 between a client and its KDC (RFC 4120). Each message is a transaction of its own. */
#include "krb5.h"

#include "sounder/packet.h"
#include "wire/ber_probe.h"
#include "wire/records.h"

enum { KRB5_PORT = 88, VERSION = 5, LENGTH_SIZE = 4, LONGEST_MESSAGE = 1 << 20 };
enum {
    MESSAGE_TAG = BER_APPLICATION | BER_CONSTRUCTED,
    MEMBER_TAG = BER_CONTEXT | BER_CONSTRUCTED
};

struct krb5 {
    uint64_t transactions;
    unsigned request_type; /* of the one that waits for its answer, or 0 */
    struct record_stream streams[2];
};

static bool is_request(unsigned type)
{
    return type == KRB5_AS_REQ || type == KRB5_TGS_REQ;
}

static bool read_request(struct slice members, struct krb5_message *message)
{
    struct slice body;
    if (!krb5_member(members, 4, BER_SEQUENCE, &body))
        return false;
    krb5_name(body, 1, &message->client);
    krb5_name(body, 3, &message->service);
    return krb5_member(body, 2, KRB5_STRING, &message->realm);
}

static bool read_reply(struct slice members, struct krb5_message *message)
{
    struct krb5_ticket ticket;
    if (!krb5_ticket(members, 5, &ticket))
        return false;
    message->service = ticket.service;
    message->ticket_encryption = ticket.encryption;
    return krb5_member(members, 3, KRB5_STRING, &message->realm) &&
           krb5_name(members, 4, &message->client) &&
           krb5_encryption(members, 6, &message->encryption);
}

static bool read_error(struct slice members, struct krb5_message *message)
{
    krb5_member(members, 7, KRB5_STRING, &message->realm);
    krb5_name(members, 8, &message->client);
    krb5_name(members, 10, &message->service);
    return krb5_number(members, 6, &message->error);
}

bool krb5_read(struct slice wire, struct krb5_message *message)
{
    uint8_t tag;
    struct slice outer, members;
    if (!ber_next(&wire, &tag, &outer) || !ber_take(&outer, BER_SEQUENCE, &members))
        return false;
    *message = (struct krb5_message){.type = tag ^ (unsigned)MESSAGE_TAG};
    if (is_request(message->type))
        return read_request(members, message);
    if (krb5_is_reply(message->type))
        return read_reply(members, message);
    return message->type == KRB5_ERROR && read_error(members, message);
}

/* Every message begins with its type and its version. */
static enum probe_result message_begins(struct slice data)
{
    struct ber_probe probe = {data, PROBE_EITHER};
    uint8_t tag = ber_probe_peek(&probe);
    unsigned type = tag ^ (unsigned)MESSAGE_TAG;
    ber_probe_require(&probe, code_name(krb5_types, type));
    ber_probe_enter(&probe, tag);
    ber_probe_enter(&probe, BER_SEQUENCE);
    ber_probe_enter(&probe, (uint8_t)(MEMBER_TAG | is_request(type)));
    ber_probe_require(&probe, ber_probe_enter(&probe, BER_INTEGER) == 1);
    ber_probe_require(&probe, ber_probe_byte(&probe) == VERSION);
    if (probe.result != PROBE_EITHER)
        return probe.result;
    return is_request(type) ? PROBE_CLIENT : PROBE_SERVER;
}

static enum probe_result record_begins(struct slice data)
{
    if ((data.length && data.data[0]) || (data.length > 1 && data.data[1] >= LONGEST_MESSAGE >> 16))
        return PROBE_NO;
    return message_begins(slice_from(data, LENGTH_SIZE));
}

static enum probe_result krb5_probe(const struct probe_input *input)
{
    return (input->protocol == IP_TCP ? record_begins : message_begins)(input->data);
}

static void add_name(struct proto_context *context, enum buffer buffer, struct slice name)
{
    for (struct slice part; proto_wants(context, buffer) && krb5_name_next(&name, &part);)
        message_add(context, buffer, part);
}

static void parse_message(struct krb5 *krb5, struct proto_context *context, struct slice wire)
{
    struct krb5_message read;
    if (!krb5_read(wire, &read)) {
        proto_anomaly(context, COUNTER_KRB5_MALFORMED);
        proto_flush_anomalies(context);
        return;
    }
    message_begin(context, context->direction, krb5->transactions++);
    message_add_number(context, BUFFER_KRB5_TYPE, read.type, true);
    if (context->direction == TO_CLIENT) {
        add_name(context, BUFFER_KRB5_CNAME, read.client);
        add_name(context, BUFFER_KRB5_SNAME, read.service);
    }
    if (read.type == KRB5_ERROR) {
        message_add_number(context, BUFFER_KRB5_ERROR, (uint64_t)read.error, true);
        message_add_number(context, BUFFER_KRB5_REQUEST_TYPE, krb5->request_type, false);
    } else if (krb5_is_reply(read.type)) {
        message_add_number(context, BUFFER_KRB5_TICKET_ENCRYPTION, (uint64_t)read.ticket_encryption,
                           true);
        if (krb5_is_weak(read.encryption))
            proto_anomaly(context, COUNTER_KRB5_WEAK_ENCRYPTION);
    }
    krb5->request_type = is_request(read.type) ? read.type : 0;
    message_add_known(context, BUFFER_KRB5_WIRE, wire);
    message_send(context, MESSAGE_LOG);
}

static struct record_extent measure(void *state, struct proto_context *context, struct slice head)
{
    (void)state;
    return record_of_length(context, LENGTH_SIZE + (uint64_t)load_be32(head.data), LONGEST_MESSAGE,
                            COUNTER_KRB5_MALFORMED);
}

static const struct record_format format = {.shortest = LENGTH_SIZE,
                                            .measure = measure,
                                            .begins = record_begins,
                                            .lost_bytes = COUNTER_KRB5_LOST_BYTES};

static void krb5_parse(void *state, struct proto_context *context, struct slice data)
{
    struct krb5 *krb5 = state;
    if (context->key->protocol != IP_TCP) {
        parse_message(krb5, context, data);
        return;
    }
    struct record_stream *stream = &krb5->streams[context->direction];
    for (struct slice record; records_next(stream, &format, NULL, context, &data, &record);)
        parse_message(krb5, context, slice_from(record, LENGTH_SIZE));
}

static void krb5_gap(void *state, struct proto_context *context, uint64_t length)
{
    records_gap(&((struct krb5 *)state)->streams[context->direction], &format, context, length);
}

static void *krb5_open(struct proto_context *context)
{
    struct krb5 *krb5 = pool_zeroed(context->pool, sizeof *krb5);
    if (krb5)
        krb5->streams[TO_SERVER].lost = krb5->streams[TO_CLIENT].lost = context->midstream;
    return krb5;
}

static void krb5_close(void *state, struct pool *pool)
{
    struct krb5 *krb5 = state;
    records_free(krb5->streams, pool);
    pool_give(pool, krb5, sizeof *krb5);
}

const struct protocol protocol_krb5 = {
    .name = "krb5",
    .passed_over = COUNTER_KRB5_LOST_BYTES,
    .help = "Kerberos 5 over UDP and TCP",
    .setting = "krb5",
    .rule_names = "krb5 kerberos",
    .traits = TRAIT_NO_TX_ID,
    .over_tcp = true,
    .over_udp = true,
    .usual_port = KRB5_PORT,
    .first_bytes = BYTE_RANGES("\0\0\x6a\x6d\x7e\x7e"),
    .probe = krb5_probe,
    .search = krb5_probe,
    .open = krb5_open,
    .parse = krb5_parse,
    .gap = krb5_gap,
    .close = krb5_close,
    .described = BUFFER_BIT(BUFFER_KRB5_WIRE) | BUFFER_BIT(BUFFER_KRB5_REQUEST_TYPE),
    .logs_sender = proto_always_logs_sender,
    .describe = krb5_describe,
};

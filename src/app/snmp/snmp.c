/* SNMP 1, 2c and 3 (RFCs 1157, 3412, 3414, 3416). Each datagram is a transaction of its own. */
#include "snmp.h"

#include "wire/framing.h"

enum { SNMP_PORT = 161, TRAP_PORT = 162, USER_BASED_MODEL = 3 };
enum { PDU_TAG = BER_CONTEXT | BER_CONSTRUCTED, ADDRESS_TAG = 0x40, TICKS_TAG = 0x43 };

struct snmp {
    uint64_t transactions;
    unsigned version;
};

static bool skip_element(struct slice *cursor, uint8_t identifier)
{
    struct slice content;
    return ber_take(cursor, identifier, &content);
}

static bool read_pdu(struct slice rest, struct snmp_message *message)
{
    uint8_t tag;
    struct slice pdu;
    if (!ber_next(&rest, &tag, &pdu))
        return false;
    message->pdu_type = tag ^ (unsigned)PDU_TAG;
    bool head = message->pdu_type == SNMP_TRAP_V1
                    ? ber_take(&pdu, BER_IDENTIFIER, &message->enterprise) &&
                          ber_take(&pdu, ADDRESS_TAG, &message->agent) &&
                          ber_take_integer(&pdu, BER_INTEGER, &message->trap_type) &&
                          skip_element(&pdu, BER_INTEGER) && skip_element(&pdu, TICKS_TAG)
                    : skip_element(&pdu, BER_INTEGER) &&
                          ber_take_integer(&pdu, BER_INTEGER, &message->error) &&
                          skip_element(&pdu, BER_INTEGER);
    return head && code_name(snmp_pdu_types, message->pdu_type) &&
           ber_take(&pdu, BER_SEQUENCE, &message->bindings);
}

static bool read_user(struct slice security, struct snmp_message *message)
{
    struct slice members;
    return ber_take(&security, BER_SEQUENCE, &members) && skip_element(&members, BER_OCTETS) &&
           skip_element(&members, BER_INTEGER) && skip_element(&members, BER_INTEGER) &&
           ber_take(&members, BER_OCTETS, &message->user);
}

static bool read_version_3(struct slice rest, struct snmp_message *message)
{
    struct slice header, security, scoped;
    int64_t model;
    if (!ber_take(&rest, BER_SEQUENCE, &header) || !skip_element(&header, BER_INTEGER) ||
        !skip_element(&header, BER_INTEGER) || !skip_element(&header, BER_OCTETS) ||
        !ber_take_integer(&header, BER_INTEGER, &model) ||
        !ber_take(&rest, BER_OCTETS, &security) ||
        (model == USER_BASED_MODEL && !read_user(security, message)))
        return false;
    message->encrypted = skip_element(&rest, BER_OCTETS);
    return message->encrypted ||
           (ber_take(&rest, BER_SEQUENCE, &scoped) && skip_element(&scoped, BER_OCTETS) &&
            skip_element(&scoped, BER_OCTETS) && read_pdu(scoped, message));
}

/* Leaves in `wire` what follows the version. */
static bool read_version(struct slice *wire, unsigned *version)
{
    struct slice members;
    int64_t number;
    if (!ber_take(wire, BER_SEQUENCE, &members) ||
        !ber_take_integer(&members, BER_INTEGER, &number) ||
        (number != 0 && number != 1 && number != 3))
        return false;
    *version = number == 3 ? 3 : (unsigned)number + 1;
    *wire = members;
    return true;
}

bool snmp_read(struct slice wire, struct snmp_message *message)
{
    *message = (struct snmp_message){0};
    if (!read_version(&wire, &message->version))
        return false;
    if (message->version == 3)
        return read_version_3(wire, message);
    return ber_take(&wire, BER_OCTETS, &message->community) && read_pdu(wire, message);
}

/* Away from its ports, the whole message must be readable. */
static enum probe_result snmp_probe(const struct probe_input *input)
{
    struct snmp_message message;
    struct slice wire = input->data;
    bool found = probe_has_port(input, SNMP_PORT) || probe_has_port(input, TRAP_PORT)
                     ? read_version(&wire, &message.version)
                     : snmp_read(wire, &message);
    return found ? PROBE_EITHER : PROBE_NO;
}

static void snmp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct snmp *snmp = state;
    struct snmp_message read;
    if (!snmp_read(data, &read)) {
        proto_anomaly(context, COUNTER_SNMP_MALFORMED);
        return;
    }
    if (!snmp->version)
        snmp->version = read.version;
    if (read.version != snmp->version)
        proto_anomaly(context, COUNTER_SNMP_VERSION_MISMATCH);
    message_begin(context, context->direction, snmp->transactions++);
    message_add_number(context, BUFFER_SNMP_VERSION, read.version, true);
    if (read.version != 3)
        message_add(context, BUFFER_SNMP_COMMUNITY, read.community);
    else if (read.user.data)
        message_add(context, BUFFER_SNMP_USM, read.user);
    else
        proto_anomaly(context, COUNTER_SNMP_UNKNOWN_SECURITY_MODEL);
    if (!read.encrypted)
        message_add_number(context, BUFFER_SNMP_PDU_TYPE, read.pdu_type, true);
    if (read.pdu_type == SNMP_TRAP_V1)
        message_add_number(context, BUFFER_SNMP_TRAP_TYPE, (uint64_t)read.trap_type, true);
    message_add_known(context, BUFFER_SNMP_WIRE, data);
    message_send(context, MESSAGE_LOG);
}

static void *snmp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct snmp));
}

static void snmp_close(void *state, struct pool *pool)
{
    pool_give(pool, state, sizeof(struct snmp));
}

const struct protocol protocol_snmp = {
    .name = "snmp",
    .help = "SNMP versions 1, 2c and 3 over UDP",
    .setting = "snmp",
    .traits = TRAIT_NO_TX_ID,
    .over_udp = true,
    .usual_port = SNMP_PORT,
    .first_bytes = BYTE_RANGES("\x30\x30"),
    .probe = snmp_probe,
    .open = snmp_open,
    .parse = snmp_parse,
    .close = snmp_close,
    .described = BUFFER_BIT(BUFFER_SNMP_WIRE),
    .logs_sender = proto_always_logs_sender,
    .describe = snmp_describe,
};

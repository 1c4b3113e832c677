/* LDAP (RFC 4511) over TCP, with its SASL layer and StartTLS, and over UDP (RFC 1798). */
#include "eve.h"
#include "numbers/tls.h"
#include "sounder/packet.h"
#include "transaction.h"
#include "wire/ber_probe.h"
#include "wire/records.h"

enum { LDAP_PORT = 389, LONGEST_MESSAGE = 16 << 20, SASL_LENGTH_SIZE = 4 };
enum { LONGEST_HEADER = 2 + BER_MOST_LENGTH_BYTES };

struct ldap {
    struct ldap_transactions transactions;
    struct record_stream streams[2];
    bool server_finished;
};

/* The identifier of an operation's first member; 0 if it has no fixed one. */
static uint8_t first_member(enum ldap_code code)
{
    if (ldap_has_result(code))
        return BER_ENUMERATED;
    if (code == LDAP_UNBIND || code == LDAP_DELETE || code == LDAP_ABANDON ||
        code == LDAP_INTERMEDIATE)
        return 0;
    return code == LDAP_BIND ? BER_INTEGER : code == LDAP_EXTENDED ? BER_CONTEXT : BER_OCTETS;
}

static enum probe_result message_begins(struct slice data)
{
    struct ber_probe probe = {data, PROBE_EITHER};
    uint64_t length = ber_probe_enter(&probe, BER_SEQUENCE);
    size_t start = probe.rest.length;
    uint64_t id_size = ber_probe_enter(&probe, BER_INTEGER);
    ber_probe_require(&probe, length < LONGEST_MESSAGE && id_size >= 1 && id_size <= 4);
    for (; id_size && probe.result == PROBE_EITHER; id_size--)
        ber_probe_byte(&probe);
    uint8_t identifier = ber_probe_peek(&probe);
    enum ldap_code code;
    ber_probe_require(&probe, ldap_code_of(identifier, &code));
    uint64_t inner = ber_probe_enter(&probe, identifier);
    ber_probe_require(&probe, start - probe.rest.length + inner <= length);
    if (probe.result == PROBE_EITHER && first_member(code))
        ber_probe_require(&probe, ber_probe_peek(&probe) == first_member(code));
    if (probe.result != PROBE_EITHER)
        return probe.result;
    return ldap_is_request(code) ? PROBE_CLIENT : PROBE_SERVER;
}

static enum probe_result ldap_probe(const struct probe_input *input)
{
    return message_begins(input->data);
}

/* Takes one message off the cursor. */
static bool parse_message(struct ldap *ldap, struct proto_context *context, struct slice *cursor)
{
    struct slice wire = *cursor;
    struct ldap_operation operation;
    if (!ldap_take(cursor, &operation) ||
        ldap_is_request(operation.code) != (context->direction == TO_SERVER))
        return false;
    wire.length -= cursor->length;
    if (context->direction == TO_SERVER) {
        ldap_add_request(&ldap->transactions, context, &operation, wire);
    } else if (ldap_add_response(&ldap->transactions, context, &operation, wire) &&
               context->key->protocol == IP_TCP) {
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
    }
    return true;
}

/*
 * A SASL layer that only signs leaves the messages readable. They follow NTLM's signature, or the
 * header of Kerberos's token (RFC 4121, 4.2.6.2) and what of its trailer was rotated to the front.
 */
static void parse_wrapped(struct ldap *ldap, struct proto_context *context, struct slice token)
{
    enum { HEADER_SIZE = 16, ROTATION_AT = 6, SEALED = 2 };
    size_t skipped = HEADER_SIZE;
    if (token.length >= HEADER_SIZE && slice_starts_with(token, SLICE("\5\4")))
        skipped += token.data[2] & SEALED ? token.length : load_be16(token.data + ROTATION_AT);
    struct slice rest = slice_from(token, skipped);
    bool any = false;
    while (message_begins(rest) > PROBE_MORE && parse_message(ldap, context, &rest))
        any = true;
    counter_add(context->counters, COUNTER_LDAP_SEALED_BYTES, any ? 0 : token.length);
}

/* From two bytes on: the length of a message, or of its header while that is cut; 0 for none. */
static uint64_t length_of(struct slice head)
{
    if (!head.data[0])
        return SASL_LENGTH_SIZE +
               (head.length < SASL_LENGTH_SIZE ? 0 : (uint64_t)load_be32(head.data));
    unsigned more = head.data[1] & BER_MORE ? head.data[1] - (unsigned)BER_MORE : 0;
    if (head.data[0] != BER_SEQUENCE || head.data[1] == BER_MORE || more > BER_MOST_LENGTH_BYTES)
        return 0;
    struct ber_header header;
    return 2 + more + (ber_take_header(&head, &header) ? header.length : 0);
}

static struct record_extent measure(void *state, struct proto_context *context, struct slice head)
{
    (void)state;
    uint64_t length = length_of(head);
    if (length > head.length && length <= LONGEST_HEADER)
        return (struct record_extent){length, 0};
    return record_of_length(context, length, LONGEST_MESSAGE, COUNTER_LDAP_INVALID);
}

static const struct record_format format = {.shortest = 2,
                                            .measure = measure,
                                            .begins = message_begins,
                                            .lost_bytes = COUNTER_LDAP_LOST_BYTES};

static void parse_stream(struct ldap *ldap, struct proto_context *context, struct slice data)
{
    struct record_stream *stream = &ldap->streams[context->direction];
    struct slice given = data, record;
    while (!context->switched && records_next(stream, &format, NULL, context, &data, &record)) {
        if (!record.data[0])
            parse_wrapped(ldap, context, slice_from(record, SASL_LENGTH_SIZE));
        else if (!parse_message(ldap, context, &record))
            proto_anomaly(context, COUNTER_LDAP_INVALID);
    }
    context->unread = records_unread(given, data);
}

static void parse_datagram(struct ldap *ldap, struct proto_context *context, struct slice data)
{
    while (data.length) {
        bool cut = data.length < 2 || length_of(data) > data.length;
        if (cut || !parse_message(ldap, context, &data)) {
            proto_anomaly(context, cut ? COUNTER_LDAP_INCOMPLETE : COUNTER_LDAP_INVALID);
            return;
        }
    }
}

static void ldap_parse(void *state, struct proto_context *context, struct slice data)
{
    (context->key->protocol == IP_TCP ? parse_stream : parse_datagram)(state, context, data);
}

static void ldap_gap(void *state, struct proto_context *context, uint64_t length)
{
    records_gap(&((struct ldap *)state)->streams[context->direction], &format, context, length);
}

/* Requests wait for as long as the server may speak. */
static void ldap_finish(void *state, struct proto_context *context)
{
    struct ldap *ldap = state;
    ldap->server_finished |= context->direction == TO_CLIENT;
    if (ldap->server_finished)
        ldap_end_transactions(&ldap->transactions, context);
}

static void *ldap_open(struct proto_context *context)
{
    struct ldap *ldap = pool_zeroed(context->pool, sizeof *ldap);
    if (ldap)
        ldap->streams[TO_SERVER].lost = ldap->streams[TO_CLIENT].lost = context->midstream;
    return ldap;
}

static void ldap_close(void *state, struct pool *pool)
{
    struct ldap *ldap = state;
    ldap_free_transactions(&ldap->transactions, pool);
    records_free(ldap->streams, pool);
    pool_give(pool, ldap, sizeof *ldap);
}

static const struct setting_row settings[] = {
    [LDAP_MAX_TRANSACTIONS] = {"max-tx", SETTING_NUMBER, "256",
                               "How many requests of a flow may wait for their responses",
                               .least = 1, .most = UINT16_MAX},
    {0},
};

static bool ldap_configure(struct proto_config *config, const struct setting *node,
                           struct error *error)
{
    return own_numbers_read(config->own[APP_LDAP], settings, node, error);
}

const struct protocol protocol_ldap = {
    .name = "ldap",
    .passed_over = COUNTER_LDAP_LOST_BYTES,
    .help = "LDAP over TCP and UDP",
    .setting = "ldap",
    .traits = TRAIT_NO_TX_ID | TRAIT_GUIDES_TRACKING,
    .over_tcp = true,
    .over_udp = true,
    .usual_port = LDAP_PORT,
    .first_bytes = BYTE_RANGES("\x30\x30"),
    .settings = settings,
    .configure = ldap_configure,
    .probe = ldap_probe,
    .search = ldap_probe,
    .open = ldap_open,
    .parse = ldap_parse,
    .gap = ldap_gap,
    .finish = ldap_finish,
    .close = ldap_close,
    .described = BUFFER_BIT(BUFFER_LDAP_REQUEST_WIRE) | BUFFER_BIT(BUFFER_LDAP_RESPONSE_WIRE),
    .describe = ldap_describe,
};

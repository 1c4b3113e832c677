/*
 * IKE 1 (RFCs 2408 and 2409) and 2 (RFC 7296), also through NAT (RFC 3948). Each datagram is a
 * transaction of its own.
 */
#include "ike.h"

#include "tls/digest.h"
#include "wire/framing.h"

enum { IKE_PORT = 500, FIRST_VERSION_2_EXCHANGE = 34, LAST_VERSION_2_EXCHANGE = 44 };

#define NON_ESP_MARKER SLICE("\0\0\0\0")

/* What earlier messages said is kept for the log. */
struct ike {
    uint64_t transactions;
    struct bytes agreed, keys[2], nonces[2];
    uint32_t domain;
    bool has_domain;
    bool marked; /* messages follow a marker, and the other datagrams are ESP */
};

static bool is_whole_message(struct slice data)
{
    struct ike_message message;
    if (!ike_read(data, &message) || message.length != data.length || message.minor ||
        !load_be64(message.initiator_spi.data))
        return false;
    return message.major == 1 ? message.exchange && code_name(ike_exchange_names, message.exchange)
                              : message.exchange >= FIRST_VERSION_2_EXCHANGE &&
                                    message.exchange <= LAST_VERSION_2_EXCHANGE;
}

static bool is_marked(struct slice data)
{
    return slice_starts_with(data, NON_ESP_MARKER) &&
           is_whole_message(slice_from(data, NON_ESP_MARKER.length));
}

static enum probe_result ike_probe(const struct probe_input *input)
{
    struct ike_message message;
    bool found = is_whole_message(input->data) || is_marked(input->data) ||
                 (probe_has_port(input, IKE_PORT) && ike_read(input->data, &message));
    return found ? PROBE_EITHER : PROBE_NO;
}

static void add_hex(struct proto_context *context, enum buffer buffer, struct slice bytes)
{
    if (!proto_wants(context, buffer))
        return;
    uint8_t *text = arena_take(context->scratch, 2 * bytes.length + 1);
    message_add(context, buffer, hex_write(bytes, 0, text));
}

static void add_with_length(struct proto_context *context, enum buffer buffer, enum buffer length,
                            struct slice value)
{
    if (!value.length)
        return;
    message_add(context, buffer, value);
    message_add_number(context, length, value.length, true);
}

static void add_for_rules(struct proto_context *context, const struct ike_message *read,
                          const struct ike_payloads *found)
{
    message_add_number(context, BUFFER_IKE_EXCHANGE, read->exchange, true);
    add_with_length(context, BUFFER_IKE_KEY, BUFFER_IKE_KEY_LENGTH, found->key);
    add_with_length(context, BUFFER_IKE_NONCE, BUFFER_IKE_NONCE_LENGTH, found->nonce);
    if (context->direction == TO_CLIENT) {
        add_hex(context, BUFFER_IKE_RESPONDER_SPI, read->responder_spi);
        return;
    }
    add_hex(context, BUFFER_IKE_INITIATOR_SPI, read->initiator_spi);
    struct ike_chain chain = read->payloads;
    for (struct slice vendor; !read->encrypted && proto_wants(context, BUFFER_IKE_VENDOR) &&
                              ike_next_vendor(&chain, &vendor);)
        add_hex(context, BUFFER_IKE_VENDOR, vendor);
}

static void add_for_log(struct ike *ike, struct proto_context *context,
                        const struct ike_message *read, const struct ike_payloads *found)
{
    enum direction direction = context->direction;
    message_add_known(context, BUFFER_IKE_AGREED, bytes_slice(&ike->agreed));
    if (read->major != 1)
        return;
    struct slice association = found->association;
    ike->has_domain |= cursor_be32(&association, &ike->domain);
    if (ike->has_domain)
        message_add_number(context, BUFFER_IKE_DOMAIN, ike->domain, false);
    if (read->encrypted)
        return;
    framing_replace(&ike->keys[direction], context, found->key);
    framing_replace(&ike->nonces[direction], context, found->nonce);
    message_add_known(context, BUFFER_IKE_PEER_KEY, bytes_slice(&ike->keys[!direction]));
    message_add_known(context, BUFFER_IKE_PEER_NONCE, bytes_slice(&ike->nonces[!direction]));
}

static void ike_parse(void *state, struct proto_context *context, struct slice data)
{
    struct ike *ike = state;
    ike->marked |= !ike->transactions && is_marked(data);
    if (ike->marked && !slice_starts_with(data, NON_ESP_MARKER))
        return;
    data = slice_from(data, ike->marked ? NON_ESP_MARKER.length : 0);
    struct ike_message read;
    if (!ike_read(data, &read)) {
        proto_anomaly(context, COUNTER_IKE_MALFORMED);
        return;
    }
    struct ike_payloads found = ike_read_payloads(&read);
    if (found.cut || found.extra)
        proto_anomaly(context, found.cut ? COUNTER_IKE_MALFORMED : COUNTER_IKE_EXTRA_DATA);
    message_begin(context, context->direction, ike->transactions++);
    add_for_rules(context, &read, &found);
    struct slice chosen = ike_judge_proposals(context, read.major, found.association);
    bool described = proto_wants(context, BUFFER_IKE_WIRE);
    if (chosen.length && context->direction == TO_CLIENT) {
        message_add(context, BUFFER_IKE_CHOSEN, chosen);
        if (described)
            framing_replace(&ike->agreed, context, chosen);
    }
    if (described)
        add_for_log(ike, context, &read, &found);
    message_add_known(context, BUFFER_IKE_WIRE, data);
    message_send(context, MESSAGE_LOG);
}

static void *ike_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct ike));
}

static void ike_close(void *state, struct pool *pool)
{
    struct ike *ike = state;
    bytes_free(&ike->agreed, pool);
    for (size_t direction = 0; direction < 2; direction++) {
        bytes_free(&ike->keys[direction], pool);
        bytes_free(&ike->nonces[direction], pool);
    }
    pool_give(pool, ike, sizeof *ike);
}

static const struct setting_row log_settings[] = {
    [IKE_LOG_EXTENDED] = {"extended", SETTING_BOOL, "no",
                          .help = "Also name the exchange type of version 1"},
    {0},
};

static bool ike_configure_log(struct proto_config *config, const struct setting *node,
                              struct error *error)
{
    bool extended = false;
    bool read = setting_read_bool(node, &log_settings[IKE_LOG_EXTENDED], &extended, error);
    config->own[APP_IKE][IKE_LOG_EXTENDED] |= extended;
    return read;
}

const struct protocol protocol_ike = {
    .name = "ike",
    .help = "IKE versions 1 and 2",
    .setting = "ike",
    .rule_names = "ike ikev2",
    .log_names = "ike ikev2",
    .traits = TRAIT_NO_TX_ID,
    .over_udp = true,
    .usual_port = IKE_PORT,
    .log_settings = log_settings,
    .configure_log = ike_configure_log,
    .probe = ike_probe,
    .open = ike_open,
    .parse = ike_parse,
    .close = ike_close,
    .described = BUFFER_BIT(BUFFER_IKE_WIRE) | BUFFER_BIT(BUFFER_IKE_AGREED) |
                 BUFFER_BIT(BUFFER_IKE_DOMAIN) | BUFFER_BIT(BUFFER_IKE_PEER_KEY) |
                 BUFFER_BIT(BUFFER_IKE_PEER_NONCE),
    .logs_sender = proto_always_logs_sender,
    .describe = ike_describe,
};

/* NTP versions 3 and 4 (RFC 5905, 7.3). Each datagram is a transaction of its own. */
#include "numbers/ntp.h"
#include "wire/framing.h"

enum { NTP_PORT = 123, HEADER_LENGTH = 48, REFERENCE_ID_AT = 12, REFERENCE_ID_LENGTH = 4 };

struct ntp {
    uint64_t transactions;
};

struct header {
    unsigned version, mode, stratum;
    struct slice reference_id;
};

static bool read_header(struct slice data, struct header *header)
{
    if (data.length < HEADER_LENGTH)
        return false;
    *header = (struct header){
        .version = data.data[0] >> 3 & 7U,
        .mode = data.data[0] & 7U,
        .stratum = data.data[1],
        .reference_id = slice_of(data.data + REFERENCE_ID_AT, REFERENCE_ID_LENGTH),
    };
    return header->version == 3 || header->version == 4;
}

/* A quarter of all first bytes would pass, so only NTP's own port is tried. */
static enum probe_result ntp_probe(const struct probe_input *input)
{
    struct header header;
    bool on_port = probe_has_port(input, NTP_PORT);
    return on_port && read_header(input->data, &header) ? PROBE_EITHER : PROBE_NO;
}

static void *ntp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct ntp));
}

static void ntp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct ntp *ntp = state;
    struct header header;
    if (!read_header(data, &header)) {
        proto_anomaly(context, COUNTER_NTP_MALFORMED);
        return;
    }
    message_begin(context, context->direction, ntp->transactions++);
    message_add_number(context, BUFFER_NTP_VERSION, header.version, true);
    message_add_number(context, BUFFER_NTP_MODE, header.mode, true);
    message_add_number(context, BUFFER_NTP_STRATUM, header.stratum, true);
    message_add(context, BUFFER_NTP_REFERENCE_ID, header.reference_id);
    message_send(context, MESSAGE_LOG);
}

static void ntp_close(void *state, struct pool *pool)
{
    pool_give(pool, state, sizeof(struct ntp));
}

static void describe_number(struct text *json, const char *key, const struct message *message,
                            enum buffer buffer)
{
    const struct field *field = message_find(message, buffer);
    if (field)
        json_number(json, key, load_be64(field->value.data));
}

static void ntp_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    (void)config;
    const struct field *reference = message_find(message, BUFFER_NTP_REFERENCE_ID);
    if (!reference)
        return; /* the message only carries an anomaly */
    json_open_object(json, "ntp");
    describe_number(json, "version", message, BUFFER_NTP_VERSION);
    describe_number(json, "mode", message, BUFFER_NTP_MODE);
    describe_number(json, "stratum", message, BUFFER_NTP_STRATUM);
    const uint8_t *id = reference->value.data;
    json_raw(json, "reference_id", SLICE("\""));
    text_format(json, "%02x:%02x:%02x:%02x\"", id[0], id[1], id[2], id[3]);
    json_close_object(json);
}

const struct protocol protocol_ntp = {
    .name = "ntp",
    .help = "NTP versions 3 and 4, on port 123",
    .setting = "ntp",
    .over_udp = true,
    .usual_port = NTP_PORT,
    .probe = ntp_probe,
    .open = ntp_open,
    .parse = ntp_parse,
    .close = ntp_close,
    .described = BUFFER_BIT(BUFFER_NTP_VERSION) | BUFFER_BIT(BUFFER_NTP_MODE) |
                 BUFFER_BIT(BUFFER_NTP_STRATUM) | BUFFER_BIT(BUFFER_NTP_REFERENCE_ID),
    .describe = ntp_describe,
};

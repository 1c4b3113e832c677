/* DHCP for IPv4 (RFCs 2131 and 2132). Each datagram is a transaction of its own. */
#include "dhcp.h"

#include "wire/framing.h"

enum { SERVER_PORT = 67, CLIENT_PORT = 68, LONGEST_HARDWARE_ADDRESS = 16, TYPE_ACK = 5 };
enum { NAME_AT = 44, NAME_SIZE = 64, FILE_AT = 108, FILE_SIZE = 128 };
enum { OPTION_PAD = 0, OPTION_END = 255, OVERLOADS_FILE = 1, OVERLOADS_NAME = 2 };

#define COOKIE SLICE("\x63\x82\x53\x63")

static const struct {
    uint8_t code;
    uint8_t size; /* 0 for any */
} known[DHCP_OPTION_COUNT] = {
    [DHCP_TYPE] = {53, 1},         [DHCP_CLIENT_ID] = {61, 0},
    [DHCP_HOST_NAME] = {12, 0},    [DHCP_REQUESTED_ADDRESS] = {50, 4},
    [DHCP_PARAMETERS] = {55, 0},   [DHCP_LEASE_TIME] = {51, 4},
    [DHCP_RENEWAL_TIME] = {58, 4}, [DHCP_REBINDING_TIME] = {59, 4},
    [DHCP_SUBNET_MASK] = {1, 4},   [DHCP_ROUTERS] = {3, 0},
    [DHCP_NAME_SERVERS] = {6, 0},  [DHCP_VENDOR_CLASS] = {60, 0},
    [DHCP_OVERLOAD] = {52, 1},
};

static void keep_option(struct dhcp_options *options, uint8_t code, struct slice value)
{
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].code != code)
            continue;
        if (known[i].size && value.length != known[i].size)
            options->malformed = true;
        else if (!options->values[i].length)
            options->values[i] = value;
    }
}

static void read_area(struct slice area, struct dhcp_options *options)
{
    uint8_t code, length;
    struct slice value;
    while (cursor_u8(&area, &code)) {
        if (code == OPTION_END)
            return;
        if (code == OPTION_PAD)
            continue;
        if (!cursor_u8(&area, &length) || !cursor_take(&area, length, &value))
            break;
        keep_option(options, code, value);
    }
    options->truncated = true;
}

void dhcp_read_options(struct slice wire, struct dhcp_options *options)
{
    *options = (struct dhcp_options){0};
    struct slice area = slice_from(wire, DHCP_HEADER_SIZE);
    if (!slice_starts_with(area, COOKIE))
        return; /* plain BOOTP */
    read_area(slice_from(area, COOKIE.length), options);
    struct slice overload = options->values[DHCP_OVERLOAD];
    if (overload.length && overload.data[0] & OVERLOADS_FILE)
        read_area(slice_of(wire.data + FILE_AT, FILE_SIZE), options);
    if (overload.length && overload.data[0] & OVERLOADS_NAME)
        read_area(slice_of(wire.data + NAME_AT, NAME_SIZE), options);
}

static enum probe_result dhcp_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    if (data.length < DHCP_HEADER_SIZE ||
        (data.data[0] != DHCP_REQUEST && data.data[0] != DHCP_REPLY))
        return PROBE_NO;
    bool on_port = probe_has_port(input, SERVER_PORT) || probe_has_port(input, CLIENT_PORT);
    return slice_starts_with(slice_from(data, DHCP_HEADER_SIZE), COOKIE) ||
                   (on_port && data.data[2] <= LONGEST_HARDWARE_ADDRESS)
               ? PROBE_EITHER
               : PROBE_NO;
}

static void add_time(struct proto_context *context, enum buffer buffer, struct slice value)
{
    if (value.length)
        message_add_number(context, buffer, load_be32(value.data), true);
}

static void dhcp_parse(void *state, struct proto_context *context, struct slice data)
{
    uint64_t *transactions = state;
    if (data.length < DHCP_HEADER_SIZE) {
        proto_anomaly(context, COUNTER_DHCP_MALFORMED);
        return;
    }
    struct dhcp_options options;
    dhcp_read_options(data, &options);
    if (options.malformed)
        proto_anomaly(context, COUNTER_DHCP_MALFORMED_OPTIONS);
    if (options.truncated)
        proto_anomaly(context, COUNTER_DHCP_TRUNCATED_OPTIONS);
    message_begin(context, context->direction, (*transactions)++);
    add_time(context, BUFFER_DHCP_LEASE_TIME, options.values[DHCP_LEASE_TIME]);
    add_time(context, BUFFER_DHCP_RENEWAL_TIME, options.values[DHCP_RENEWAL_TIME]);
    add_time(context, BUFFER_DHCP_REBINDING_TIME, options.values[DHCP_REBINDING_TIME]);
    message_add_known(context, BUFFER_DHCP_WIRE, data);
    struct slice type = options.values[DHCP_TYPE];
    bool logged = context->config->own[APP_DHCP][DHCP_LOG_EXTENDED] ||
                  (type.length && type.data[0] == TYPE_ACK);
    message_send(context, logged ? MESSAGE_LOG : 0);
}

static void *dhcp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(uint64_t));
}

static void dhcp_close(void *state, struct pool *pool)
{
    pool_give(pool, state, sizeof(uint64_t));
}

static const struct setting_row log_settings[] = {
    [DHCP_LOG_EXTENDED] = {"extended", SETTING_BOOL, "no",
                           .help = "Log every message with its options, not only each ACK"},
    {0},
};

static bool dhcp_configure_log(struct proto_config *config, const struct setting *node,
                               struct error *error)
{
    bool extended = false;
    bool read = setting_read_bool(node, &log_settings[DHCP_LOG_EXTENDED], &extended, error);
    config->own[APP_DHCP][DHCP_LOG_EXTENDED] |= extended;
    return read;
}

const struct protocol protocol_dhcp = {
    .name = "dhcp",
    .help = "DHCP for IPv4",
    .setting = "dhcp",
    .traits = TRAIT_NO_TX_ID,
    .over_udp = true,
    .usual_port = SERVER_PORT,
    .first_bytes = BYTE_RANGES("\1\2"),
    .log_settings = log_settings,
    .configure_log = dhcp_configure_log,
    .probe = dhcp_probe,
    .open = dhcp_open,
    .parse = dhcp_parse,
    .close = dhcp_close,
    .described = BUFFER_BIT(BUFFER_DHCP_WIRE),
    .logs_sender = proto_always_logs_sender,
    .describe = dhcp_describe,
};

#include "dhcp.h"

enum { ID_AT = 4, CLIENT_AT = 12, ASSIGNED_AT = 16, NEXT_SERVER_AT = 20, RELAY_AT = 24 };
enum { HARDWARE_AT = 28, HARDWARE_SIZE = 16, ADDRESS_SIZE = 4 };

static const char *const types[] = {NULL,  "discover", "offer",   "request", "decline",
                                    "ack", "nak",      "release", "inform"};
static const char *const parameters[] = {
    [1] = "subnet_mask",  [3] = "router",      [6] = "dns_server",        [15] = "domain",
    [35] = "arp_timeout", [42] = "ntp_server", [66] = "tftp_server_name", [150] = "tftp_server_ip",
};

static void describe_hardware(struct text *json, const char *key, struct slice bytes)
{
    json_raw(json, key, SLICE("\""));
    for (struct slice byte; cursor_take(&bytes, 1, &byte);) {
        text_add_hex(json, byte);
        if (bytes.length)
            text_add_char(json, ':');
    }
    text_add_char(json, '"');
}

static void describe_time(struct text *json, const char *key, struct slice value)
{
    if (value.length)
        json_number(json, key, load_be32(value.data));
}

static void describe_addresses(struct text *json, const char *key, struct slice list)
{
    if (list.length < ADDRESS_SIZE)
        return;
    json_open_array(json, key);
    for (struct slice address; cursor_take(&list, ADDRESS_SIZE, &address);)
        json_ipv4(json, NULL, address);
    json_close_array(json);
}

static void describe_parameters(struct text *json, struct slice codes)
{
    bool any = false;
    for (uint8_t code; cursor_u8(&codes, &code);) {
        const char *name = code_name(CODE_NAMES(parameters), code);
        if (!name)
            continue;
        if (!any)
            json_open_array(json, "params");
        any = true;
        json_string(json, NULL, name);
    }
    if (any)
        json_close_array(json);
}

static void describe_extended(struct text *json, const uint8_t *header, const struct slice *values)
{
    json_ipv4(json, "client_ip", slice_of(header + CLIENT_AT, ADDRESS_SIZE));
    if (header[0] == DHCP_REPLY) {
        json_ipv4(json, "relay_ip", slice_of(header + RELAY_AT, ADDRESS_SIZE));
        json_ipv4(json, "next_server_ip", slice_of(header + NEXT_SERVER_AT, ADDRESS_SIZE));
    }
    json_ipv4(json, "requested_ip", values[DHCP_REQUESTED_ADDRESS]);
    describe_parameters(json, values[DHCP_PARAMETERS]);
    describe_time(json, "lease_time", values[DHCP_LEASE_TIME]);
    describe_time(json, "rebinding_time", values[DHCP_REBINDING_TIME]);
    json_ipv4(json, "subnet_mask", values[DHCP_SUBNET_MASK]);
    describe_addresses(json, "routers", values[DHCP_ROUTERS]);
    describe_addresses(json, "dns_servers", values[DHCP_NAME_SERVERS]);
    if (values[DHCP_VENDOR_CLASS].length)
        json_bytes(json, "vendor_class_identifier", values[DHCP_VENDOR_CLASS]);
}

void dhcp_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    const struct field *wire = message_find(message, BUFFER_DHCP_WIRE);
    if (!wire)
        return;
    const uint8_t *header = wire->value.data;
    struct dhcp_options options;
    dhcp_read_options(wire->value, &options);
    const struct slice *values = options.values;
    json_open_object(json, "dhcp");
    json_string(json, "type",
                header[0] == DHCP_REQUEST ? "request"
                : header[0] == DHCP_REPLY ? "reply"
                                          : "<unknown>");
    json_number(json, "id", load_be32(header + ID_AT));
    describe_hardware(json, "client_mac",
                      slice_of(header + HARDWARE_AT, MIN_OF(header[2], HARDWARE_SIZE)));
    json_ipv4(json, "assigned_ip", slice_of(header + ASSIGNED_AT, ADDRESS_SIZE));
    if (values[DHCP_TYPE].length) {
        const char *name = code_name(CODE_NAMES(types), values[DHCP_TYPE].data[0]);
        json_string(json, "dhcp_type", name ? name : "unknown");
    }
    if (values[DHCP_CLIENT_ID].length) /* its first byte is a type */
        describe_hardware(json, "client_id", slice_from(values[DHCP_CLIENT_ID], 1));
    if (values[DHCP_HOST_NAME].length)
        json_bytes(json, "hostname", values[DHCP_HOST_NAME]);
    describe_time(json, "renewal_time", values[DHCP_RENEWAL_TIME]);
    if (config->own[APP_DHCP][DHCP_LOG_EXTENDED])
        describe_extended(json, header, values);
    json_close_object(json);
}

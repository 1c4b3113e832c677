#include "../tls/hello.h"
#include "numbers/quic.h"
#include "quic.h"

static const char *extension_name(uint16_t type)
{
    static const char *const names[] = {
        [0] = "server_name",
        [1] = "max_fragment_length",
        [5] = "status_request",
        [10] = "supported_groups",
        [11] = "ec_point_formats",
        [13] = "signature_algorithms",
        [16] = "alpn",
        [18] = "signed_certificate_timestamp",
        [21] = "padding",
        [23] = "extended_master_secret",
        [27] = "compress_certificate",
        [28] = "record_size_limit",
        [35] = "session_ticket",
        [41] = "pre_shared_key",
        [42] = "early_data",
        [43] = "supported_versions",
        [44] = "cookie",
        [45] = "psk_key_exchange_modes",
        [51] = "key_share",
        [57] = "quic_transport_parameters",
    };
    return type < COUNT_OF(names) ? names[type] : type == 0xff01 ? "renegotiation_info" : NULL;
}

static void write_values(struct text *json, struct slice data, size_t skip, size_t width)
{
    json_open_array(json, "values");
    data = slice_from(data, skip);
    for (struct slice value; tls_take_vector(&data, width, &value);)
        json_bytes(json, NULL, value);
    json_close_array(json);
}

static void write_extensions(struct text *json, struct slice extensions)
{
    struct slice data;
    json_open_array(json, "extensions");
    for (uint16_t type = 0; tls_next_extension(&extensions, &type, &data);) {
        json_open_object(json, NULL);
        if (extension_name(type))
            json_string(json, "name", extension_name(type));
        json_number(json, "type", type);
        if (type == EXTENSION_SERVER_NAME)
            write_values(json, data, 3, 2);
        else if (type == EXTENSION_PROTOCOLS)
            write_values(json, data, 2, 1);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_version(struct text *json, struct slice bytes)
{
    uint32_t version = load_be32(bytes.data);
    if (version == QUIC_VERSION_2) {
        json_string(json, "version", "v2");
    } else if (bytes.data[0] == 'Q') {
        json_bytes(json, "version", bytes);
    } else {
        json_raw(json, "version", SLICE("\""));
        text_format(json, "%x\"", version);
    }
}

void quic_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    const struct field *version = message_find(message, BUFFER_QUIC_VERSION);
    if (!version)
        return;
    json_open_object(json, "quic");
    write_version(json, version->value);
    struct tls_hello hello;
    if (tls_carried_hello(message, message->direction, &hello)) {
        if (hello.server_name.length)
            json_bytes(json, "sni", hello.server_name);
        tls_describe_fingerprints(&hello, APP_QUIC, json);
        write_extensions(json, hello.extensions);
    }
    json_close_object(json);
}

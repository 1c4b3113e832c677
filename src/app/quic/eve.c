#include "../tls/config.h"
#include "../tls/digest.h"
#include "../tls/hello.h"
#include "numbers/quic.h"
#include "quic.h"

enum { FIRST_NAMED = 0x51303339, LAST_NAMED = 0x51303436 }; /* by Suricata: Q039 to Q046 */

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
        [22] = "encrypt_then_mac",
        [23] = "extended_master_secret",
        [27] = "compress_certificate",
        [28] = "record_size_limit",
        [34] = "delegated_credentials",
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

static void write_names(struct text *json, struct slice data, size_t skip, size_t width)
{
    data = slice_from(data, skip);
    for (struct slice value; tls_take_vector(&data, width, &value);)
        json_bytes(json, NULL, value);
}

/* Suricata spells a version as its library prints one. */
static void write_numbers(struct text *json, struct slice data, bool are_versions)
{
    static const char *const versions[] = {"Ssl30", "Tls10", "Tls11", "Tls12", "Tls13"};
    for (uint16_t number = 0; cursor_be16(&data, &number);) {
        json_raw(json, NULL, SLICE("\""));
        if (!are_versions)
            text_format(json, "%u", number);
        else if (number >= TLS_SSL_3 && number <= TLS_1_3)
            text_add_string(json, versions[number - TLS_SSL_3]);
        else
            text_format(json, "TlsVersion(%u / 0x%x)", number, number);
        text_add_char(json, '"');
    }
}

static void write_values(struct text *json, uint16_t type, struct slice data)
{
    size_t before = json->length;
    json_open_array(json, "values");
    size_t opened = json->length;
    if (type == EXTENSION_SERVER_NAME)
        write_names(json, data, 3, 2);
    else if (type == EXTENSION_PROTOCOLS)
        write_names(json, data, 2, 1);
    else if (type == EXTENSION_SIGNATURES)
        write_numbers(json, slice_from(data, 2), false);
    else if (type == EXTENSION_VERSIONS) /* a client's list has a length, and a server's none */
        write_numbers(json, slice_from(data, data.length % 2), true);
    if (json->length == opened)
        json->length = before;
    else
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
        write_values(json, type, data);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_version(struct text *json, struct slice bytes, const struct proto_config *config)
{
    uint32_t version = load_be32(bytes.data);
    if (version == QUIC_VERSION_2) {
        json_string(json, "version", "v2");
    } else if (bytes.data[0] == 'Q' &&
               (!config->suricata_version || (version >= FIRST_NAMED && version <= LAST_NAMED))) {
        json_bytes(json, "version", bytes);
    } else {
        json_raw(json, "version", SLICE("\""));
        text_format(json, "%x\"", version);
    }
}

void quic_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    const struct field *version = message_find(message, BUFFER_QUIC_VERSION);
    if (!version)
        return;
    json_open_object(json, "quic");
    write_version(json, version->value, config);
    json_field(json, "sni", message, BUFFER_QUIC_SNI);
    json_field(json, "ua", message, BUFFER_QUIC_USER_AGENT);
    const struct field *cyu = message_find(message, BUFFER_QUIC_CYU_STRING);
    if (cyu) {
        json_open_array(json, "cyu");
        json_md5_object(json, NULL, cyu->value);
        json_close_array(json);
    }
    struct tls_hello hello;
    if (tls_carried_hello(message, message->direction, &hello)) {
        tls_describe_fingerprints(&hello, APP_QUIC, tls_fields_on(config, EXTENDED_FIELDS), json);
        if (hello.extensions.length)
            write_extensions(json, hello.extensions);
    }
    json_close_object(json);
}

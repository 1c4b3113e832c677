/* The EVE `tls` object, with the members that the options ask for. */
#include <time.h>

#include "certificate.h"
#include "config.h"
#include "session.h"
#include "sounder/json_payload.h"

enum { FIRST_NUMBERED_DRAFT = 0x7f10 };

static void write_name(struct text *json, const char *key, struct slice name, struct text *work)
{
    json_bytes(json, key, name_write(name, (uint8_t *)text_reserve(work, name_capacity(name))));
}

static void write_date(struct text *json, const char *key, int64_t seconds)
{
    time_t moment = (time_t)seconds;
    struct tm parts;
    char text[32];
    if (gmtime_r(&moment, &parts) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts))
        json_string(json, key, text);
}

static void write_version(struct text *json, uint16_t version)
{
    static const char *const names[] = {"SSLv3", "TLSv1", "TLS 1.1", "TLS 1.2", "TLS 1.3"};
    json_raw(json, "version", SLICE("\""));
    if (version >= TLS_SSL_3 && version <= TLS_1_3)
        text_add_string(json, names[version - TLS_SSL_3]);
    else if (version <= TLS_SSL_2)
        text_add_string(json, version == TLS_SSL_2 ? "SSLv2" : "UNDETERMINED");
    else if (version >= TLS_1_3_EARLY_DRAFT && version < FIRST_NUMBERED_DRAFT)
        text_add_string(json, "TLS 1.3 draft-<16");
    else if (tls_version_is_draft(version))
        text_format(json, "TLS 1.3 draft-%u%s", version & 0xffU, version >> 8 == 0xfb ? "-fb" : "");
    else
        text_format(json, "0x%04x", version);
    text_add_char(json, '"');
}

static void write_alternative_names(struct text *json, const struct certificate *certificate)
{
    struct slice names = certificate_alternative_names(certificate), name;
    char address[ADDRESS_NAME_SIZE];
    if (!certificate_next_name(&names, address, &name))
        return;
    json_open_array(json, "subjectaltname");
    do
        json_bytes(json, NULL, name);
    while (certificate_next_name(&names, address, &name));
    json_close_array(json);
}

static void write_certificate(struct text *json, struct slice der, unsigned fields)
{
    struct certificate certificate;
    if (certificate_read(der, &certificate) != COUNTER_NONE)
        return;
    struct text work = {0};
    uint8_t fingerprint[FINGERPRINT_TEXT_SIZE];
    if (fields & FIELD_BIT(SUBJECT))
        write_name(json, "subject", certificate.subject, &work);
    if (fields & FIELD_BIT(ISSUER))
        write_name(json, "issuerdn", certificate.issuer, &work);
    if (fields & FIELD_BIT(ALTERNATIVE_NAMES))
        write_alternative_names(json, &certificate);
    if (fields & FIELD_BIT(SERIAL)) {
        uint8_t *serial = (uint8_t *)text_reserve(&work, 3 * certificate.serial.length);
        json_bytes(json, "serial", hex_write(certificate.serial, HEX_UPPER | HEX_COLONS, serial));
    }
    if (fields & FIELD_BIT(FINGERPRINT))
        json_bytes(json, "fingerprint", certificate_fingerprint(der, fingerprint));
    if (fields & FIELD_BIT(NOT_BEFORE))
        write_date(json, "notbefore", certificate.not_before);
    if (fields & FIELD_BIT(NOT_AFTER))
        write_date(json, "notafter", certificate.not_after);
    if (fields & FIELD_BIT(CERTIFICATE))
        json_base64(json, "certificate", der);
    text_free(&work);
}

/* An array of the values in `list`, each after a length of `width` bytes. */
static void write_vectors(struct text *json, const char *key, struct slice list, size_t width,
                          void (*write)(struct text *json, const char *key, struct slice value))
{
    struct slice value;
    if (!tls_take_vector(&list, width, &value))
        return;
    json_open_array(json, key);
    do
        write(json, NULL, value);
    while (tls_take_vector(&list, width, &value));
    json_close_array(json);
}

static void write_chain(struct text *json, const struct message *message, enum buffer buffer)
{
    const struct field *chain = message_find(message, buffer);
    if (chain)
        write_vectors(json, "chain", chain->value, 3, json_base64);
}

static void write_numbers(struct text *json, const char *key, struct slice list)
{
    bool opened = false;
    for (uint16_t number = 0; cursor_be16(&list, &number);) {
        if (tls_is_grease(number))
            continue;
        if (!opened)
            json_open_array(json, key);
        opened = true;
        json_number(json, NULL, number);
    }
    if (opened)
        json_close_array(json);
}

static void write_handshake(struct text *json, const struct tls_hello *hello)
{
    json_open_object(json, hello->from_client ? "client_handshake" : "server_handshake");
    write_version(json, hello->version);
    if (hello->from_client)
        write_numbers(json, "ciphers", hello->ciphers);
    else if (hello->ciphers.length >= 2)
        json_number(json, "cipher", load_be16(hello->ciphers.data));
    struct text types = {0};
    struct slice extensions = hello->extensions, data;
    for (uint16_t type = 0; tls_next_extension(&extensions, &type, &data);)
        text_add(&types, slice_of((uint8_t[]){(uint8_t)(type >> 8), (uint8_t)type}, 2));
    write_numbers(json, "exts", text_slice(&types));
    text_free(&types);
    if (hello->from_client)
        write_numbers(json, "sig_algs", hello->signatures);
    json_close_object(json);
}

static void write_hello(struct text *json, const struct tls_hello *hello, unsigned fields)
{
    bool client = hello->from_client;
    tls_describe_fingerprints(hello, APP_TLS, fields, json);
    if (fields & (client ? FIELD_BIT(CLIENT_ALPNS) : FIELD_BIT(SERVER_ALPNS)))
        write_vectors(json, client ? "client_alpns" : "server_alpns", hello->protocols, 1,
                      json_bytes);
    if (fields & (client ? FIELD_BIT(CLIENT_HANDSHAKE) : FIELD_BIT(SERVER_HANDSHAKE)))
        write_handshake(json, hello);
}

static void write_client(struct text *json, const struct message *message, unsigned fields)
{
    const struct field *field = message_find(message, BUFFER_TLS_CLIENT_CERTIFICATE);
    if (!field ||
        !(fields & (FIELD_BIT(CLIENT) | FIELD_BIT(CLIENT_CERTIFICATE) | FIELD_BIT(CLIENT_CHAIN))))
        return;
    json_open_object(json, "client");
    write_certificate(json, field->value,
                      (EXTENDED_FIELDS & ~FIELD_BIT(ALTERNATIVE_NAMES)) |
                          (fields & FIELD_BIT(CLIENT_CERTIFICATE) ? FIELD_BIT(CERTIFICATE) : 0));
    if (fields & FIELD_BIT(CLIENT_CHAIN))
        write_chain(json, message, BUFFER_TLS_CLIENT_CHAIN);
    json_close_object(json);
}

static uint64_t outcome_of(const struct message *message)
{
    const struct field *field = message_find(message, BUFFER_TLS_OUTCOME);
    return field ? load_be64(field->value.data) : 0;
}

static void write_session(struct text *json, const struct message *message, unsigned fields)
{
    uint64_t outcome = outcome_of(message);
    json_open_object(json, "tls");
    const struct field *field = message_find(message, BUFFER_TLS_SERVER_CERTIFICATE);
    if (field)
        write_certificate(json, field->value, fields);
    if (fields & FIELD_BIT(CHAIN))
        write_chain(json, message, BUFFER_TLS_SERVER_CHAIN);
    if (fields & FIELD_BIT(RESUMED) && outcome & OUTCOME_RESUMED)
        json_bool(json, "session_resumed", true);
    if (fields & FIELD_BIT(SNI))
        json_field(json, "sni", message, BUFFER_TLS_SNI);
    if (fields & FIELD_BIT(VERSION))
        write_version(json, (uint16_t)outcome);
    struct tls_hello hello;
    for (enum direction sender = TO_SERVER; sender <= TO_CLIENT; sender++)
        if (tls_carried_hello(message, sender, &hello))
            write_hello(json, &hello, fields);
    write_client(json, message, fields);
    const struct protocol *before = protocol_table[outcome >> OUTCOME_PROTOCOL_SHIFT];
    if (before)
        json_string(json, "from_proto", before->name);
    json_close_object(json);
}

void tls_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    if (message_find(message, BUFFER_TLS_OUTCOME))
        write_session(json, message, tls_fields_on(config, EXTENDED_FIELDS));
}

void tls_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log)
{
    const uint64_t *own = config->own[APP_TLS];
    if (own[TLS_SKIPS_RESUMED] && outcome_of(message) & OUTCOME_RESUMED)
        return;
    unsigned fields = own[TLS_LOGGED_FIELDS] ? (unsigned)own[TLS_LOGGED_FIELDS] : EXTENDED_FIELDS;
    write_session(log->begin(log), message, tls_fields_on(config, fields));
    log->end(log);
}

/* The EVE `tls` object, with the members of Suricata's extended form. */
#include <time.h>

#include "certificate.h"
#include "numbers/tls.h"
#include "session.h"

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

static void write_certificate(struct text *json, struct slice der)
{
    struct certificate certificate;
    if (certificate_read(der, &certificate) != COUNTER_NONE)
        return;
    struct text work = {0};
    write_name(json, "subject", certificate.subject, &work);
    write_name(json, "issuerdn", certificate.issuer, &work);
    uint8_t *serial = (uint8_t *)text_reserve(&work, 3 * certificate.serial.length);
    json_bytes(json, "serial", hex_write(certificate.serial, HEX_UPPER | HEX_COLONS, serial));
    text_free(&work);
    uint8_t fingerprint[FINGERPRINT_TEXT_SIZE];
    json_bytes(json, "fingerprint", certificate_fingerprint(der, fingerprint));
    write_date(json, "notbefore", certificate.not_before);
    write_date(json, "notafter", certificate.not_after);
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

void tls_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    (void)config;
    const struct field *field = message_find(message, BUFFER_TLS_OUTCOME);
    if (!field)
        return;
    uint64_t outcome = load_be64(field->value.data);
    json_open_object(json, "tls");
    field = message_find(message, BUFFER_TLS_SERVER_CERTIFICATE);
    if (field)
        write_certificate(json, field->value);
    if (outcome & OUTCOME_RESUMED)
        json_bool(json, "session_resumed", true);
    json_field(json, "sni", message, BUFFER_TLS_SNI);
    write_version(json, (uint16_t)outcome);
    struct tls_hello hello;
    for (enum direction sender = TO_SERVER; sender <= TO_CLIENT; sender++)
        if (tls_carried_hello(message, sender, &hello))
            tls_describe_fingerprints(&hello, APP_TLS, json);
    field = message_find(message, BUFFER_TLS_CLIENT_CERTIFICATE);
    if (field) {
        json_open_object(json, "client");
        write_certificate(json, field->value);
        json_close_object(json);
    }
    json_close_object(json);
}

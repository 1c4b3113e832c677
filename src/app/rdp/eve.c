#include "rdp.h"
#include "tls/certificate.h"

void rdp_describe_flags(struct text *json, const char *key, struct code_names bits, uint32_t flags)
{
    for (size_t bit = 0; bit < 32; bit++)
        flags &= code_name(bits, (int64_t)bit) ? UINT32_MAX : ~(1U << bit);
    if (!flags)
        return;
    json_open_array(json, key);
    for (; flags; flags &= flags - 1)
        json_string(json, NULL, code_name(bits, __builtin_ctz(flags)));
    json_close_array(json);
}

static void describe_request(struct text *json, struct slice data)
{
    static const char *const flags[] = {"restricted_admin_mode_required",
                                        "redirected_authentication_mode_required", NULL,
                                        "correlation_info_present"};
    struct rdp_negotiation request = rdp_read_negotiation(data);
    if (request.cookie.data)
        json_bytes(json, "cookie", request.cookie);
    rdp_describe_flags(json, "flags", CODE_NAMES(flags), request.flags);
}

static void describe_response(struct text *json, struct slice data)
{
    static const char *const flags[] = {"extended_client_data", "dynvc_gfx", NULL,
                                        "restricted_admin", "redirected_authentication"};
    static const char *const protocols[] = {
        "rdp", "ssl", "hybrid", [4] = "rds_tls", [8] = "hybrid_ex", [16] = "rds_aad"};
    static const char *const reasons[] = {NULL,
                                          "ssl required by server",
                                          "ssl not allowed by server",
                                          "ssl cert not on server",
                                          "inconsistent flags",
                                          "hybrid required by server",
                                          "ssl with user auth required by server"};
    struct rdp_negotiation response = rdp_read_negotiation(data);
    if (response.type == RDP_NEGOTIATION_RESPONSE) {
        rdp_describe_flags(json, "server_supports", CODE_NAMES(flags), response.flags);
        json_code(json, "protocol", CODE_NAMES(protocols), response.code, "unknown");
    } else if (response.type == RDP_NEGOTIATION_FAILURE) {
        json_number(json, "error_code", response.code);
        json_code(json, "reason", CODE_NAMES(reasons), response.code, "unknown");
    }
}

/* A serial is written as a number, without the zeros in front. */
static void describe_serial(struct text *json, struct slice serial)
{
    struct text digits = {0};
    text_add_hex(&digits, serial);
    struct slice number = text_slice(&digits);
    while (number.length > 1 && number.data[0] == '0')
        number = slice_from(number, 1);
    json_bytes(json, NULL, number);
    text_free(&digits);
}

static void describe_certificates(struct text *json, struct slice list)
{
    bool any = false;
    for (struct slice length, der;
         cursor_take(&list, 3, &length) &&
         cursor_take(&list, (size_t)length.data[0] << 16 | load_be16(length.data + 1), &der);) {
        struct certificate certificate;
        if (certificate_read(der, &certificate) != COUNTER_NONE)
            continue;
        if (!any)
            json_open_array(json, "x509_serials");
        any = true;
        describe_serial(json, certificate.serial);
    }
    if (any)
        json_close_array(json);
}

void rdp_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    static const struct {
        const char *name;
        void (*describe)(struct text *json, struct slice data);
    } steps[] = {
        [RDP_INITIAL_REQUEST] = {"initial_request", describe_request},
        [RDP_INITIAL_RESPONSE] = {"initial_response", describe_response},
        [RDP_CONNECT_REQUEST] = {"connect_request", rdp_describe_client},
        [RDP_CONNECT_RESPONSE] = {"connect_response", NULL},
        [RDP_TLS_HANDSHAKE] = {"tls_handshake", describe_certificates},
    };
    (void)config;
    const struct field *number = message_find(message, BUFFER_RDP_STEP);
    const struct field *data = message_find(message, BUFFER_RDP_DATA);
    if (!number || !data)
        return;
    uint64_t step = load_be64(number->value.data);
    json_open_object(json, "rdp");
    json_number(json, "tx_id", message->transaction + 1);
    json_string(json, "event_type", steps[step].name);
    if (steps[step].describe)
        steps[step].describe(json, data->value);
    json_close_object(json);
}

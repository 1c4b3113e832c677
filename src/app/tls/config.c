#include "config.h"

#include "wire/options.h"

enum { HANDLING, JA3_FINGERPRINTS, JA4_FINGERPRINTS };

const struct setting_row tls_settings[] = {
    [HANDLING] = {"encryption-handling", SETTING_CHOICE, "default",
                  "With `full`, raw rules go on after the handshake", .choices = options_handlings},
    [JA3_FINGERPRINTS] = {"ja3-fingerprints", SETTING_SWITCH, "auto",
                          "With `no`, TLS and QUIC events leave JA3 out. Rules still see it",
                          .choices = options_automatic},
    [JA4_FINGERPRINTS] = {"ja4-fingerprints", SETTING_SWITCH, "auto", "The same for JA4",
                          .choices = options_automatic},
    {0},
};

bool tls_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    unsigned handling = 0, ja3 = 0, ja4 = 0;
    if (!setting_read_choice(node, &tls_settings[HANDLING], &handling, error) ||
        !setting_read_choice(node, &tls_settings[JA3_FINGERPRINTS], &ja3, error) ||
        !setting_read_choice(node, &tls_settings[JA4_FINGERPRINTS], &ja4, error))
        return false;
    config->inspect_encrypted = handling == HANDLING_FULL;
    config->bypass_encrypted |= handling == HANDLING_BYPASS ? APP_BIT(APP_TLS) : 0;
    config->own[APP_TLS][TLS_FIELDS_OFF] =
        (ja3 == SWITCH_NO ? FIELD_BIT(JA3) | FIELD_BIT(JA3S) : 0) |
        (ja4 == SWITCH_NO ? FIELD_BIT(JA4) : 0);
    return true;
}

enum { EXTENDED, CUSTOM, SESSION_RESUMPTION, JA4 };

static const char *const field_names[] = {"subject",
                                          "issuer",
                                          "subjectaltname",
                                          "session_resumed",
                                          "serial",
                                          "fingerprint",
                                          "sni",
                                          "version",
                                          "not_before",
                                          "not_after",
                                          "ja3",
                                          "ja3s",
                                          "ja4",
                                          "client",
                                          "client_alpns",
                                          "server_alpns",
                                          "certificate",
                                          "chain",
                                          "client_certificate",
                                          "client_chain",
                                          "client_handshake",
                                          "server_handshake",
                                          NULL};

const struct setting_row tls_log_settings[] = {
    [EXTENDED] = {"extended", SETTING_BOOL, "yes",
                  .help = "With `no`, only the names of the server's certificate are written"},
    [CUSTOM] = {"custom", SETTING_LIST, NULL, "The fields to write, in place of the usual ones",
                .choices = field_names},
    [SESSION_RESUMPTION] = {"session-resumption", SETTING_BOOL, "yes",
                            .help = "Log sessions that were resumed"},
    [JA4] = {"ja4", SETTING_BOOL, "yes", .help = "Write JA4 among the extended fields"},
    {0},
};

bool tls_configure_log(struct proto_config *config, const struct setting *node, struct error *error)
{
    bool extended = true, resumption = true, ja4 = true;
    if (!setting_read_bool(node, &tls_log_settings[EXTENDED], &extended, error) ||
        !setting_read_bool(node, &tls_log_settings[SESSION_RESUMPTION], &resumption, error) ||
        !setting_read_bool(node, &tls_log_settings[JA4], &ja4, error))
        return false;
    uint64_t fields = options_read_names(node, &tls_log_settings[CUSTOM]);
    if (!fields)
        fields = (extended ? EXTENDED_FIELDS : FIELD_BIT(SERIAL) - 1) & ~(ja4 ? 0 : FIELD_BIT(JA4));
    uint64_t *own = config->own[APP_TLS];
    own[TLS_LOGGED_FIELDS] = fields;
    own[TLS_SKIPS_RESUMED] = !resumption;
    own[TLS_KEEPS_CHAINS] |= fields & (FIELD_BIT(CHAIN) | FIELD_BIT(CLIENT_CHAIN));
    return true;
}

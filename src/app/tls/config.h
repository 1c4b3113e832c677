/* The keys under app-layer.protocols.tls, and the options of its events. */
#pragma once

#include "numbers/tls.h"
#include "sounder/proto.h"

/* In the order of their names in `custom`. */
enum tls_field {
    FIELD_SUBJECT,
    FIELD_ISSUER,
    FIELD_ALTERNATIVE_NAMES,
    FIELD_RESUMED,
    FIELD_SERIAL,
    FIELD_FINGERPRINT,
    FIELD_SNI,
    FIELD_VERSION,
    FIELD_NOT_BEFORE,
    FIELD_NOT_AFTER,
    FIELD_JA3,
    FIELD_JA3S,
    FIELD_JA4,
    FIELD_CLIENT,
    FIELD_CLIENT_ALPNS,
    FIELD_SERVER_ALPNS,
    /* These are written only if `custom` names them. */
    FIELD_CERTIFICATE,
    FIELD_CHAIN,
    FIELD_CLIENT_CERTIFICATE,
    FIELD_CLIENT_CHAIN,
    FIELD_CLIENT_HANDSHAKE,
    FIELD_SERVER_HANDSHAKE,
};

#define FIELD_BIT(name) (1U << FIELD_##name)
#define EXTENDED_FIELDS (FIELD_BIT(CERTIFICATE) - 1)

/* In config->own[APP_TLS]. */
enum { TLS_LOGGED_FIELDS, TLS_FIELDS_OFF, TLS_SKIPS_RESUMED, TLS_KEEPS_CHAINS };

extern const struct setting_row tls_settings[], tls_log_settings[];

bool tls_configure(struct proto_config *config, const struct setting *node, struct error *error);
bool tls_configure_log(struct proto_config *config, const struct setting *node,
                       struct error *error);

/* Those of `fields` that the settings have not turned off. */
static inline unsigned tls_fields_on(const struct proto_config *config, unsigned fields)
{
    return fields & ~(unsigned)config->own[APP_TLS][TLS_FIELDS_OFF];
}

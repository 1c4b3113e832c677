/* The keys under app-layer.protocols.http, and HTTP's options in EVE. */
#pragma once

#include "numbers/http.h"

/* Places in proto_config.own[APP_HTTP1]. They serve HTTP/2 too. */
enum http_setting {
    HTTP_REQUEST_LIMIT,
    HTTP_REQUEST_FIRST,
    HTTP_REQUEST_WINDOW,
    HTTP_RESPONSE_LIMIT,
    HTTP_RESPONSE_FIRST,
    HTTP_RESPONSE_WINDOW,
    HTTP_DECODE_PATH_TWICE,
    HTTP_DECODE_QUERY_TWICE,
    /* Each of these is 0 for what the IDS personality does. */
    HTTP_KEEP_BACKSLASHES,
    HTTP_KEEP_SEPARATORS,
    HTTP_KEEP_ENCODED_SEPARATORS,
    HTTP_KEEP_WIDE_ESCAPES,
    HTTP_KEEP_UTF8,
    HTTP_LOWER_PATH,
    HTTP_PLUS_IS_SPACE,
    HTTP_URI_INCLUDES_ALL,
    /* Of one output. */
    HTTP_LOG_BRIEF,
    HTTP_LOG_ALL_HEADERS, /* a set of directions */
    HTTP_LOG_CUSTOM,      /* a bit for each of http_custom_headers */
    HTTP_ALERT_BODY,
    HTTP_ALERT_BODY_PRINTABLE,
    /* Of any output. */
    HTTP_HEADERS_LOGGED,
    HTTP_BODIES_LOGGED,
};

extern const struct setting_row http_settings[], http_log_settings[], http_alert_settings[];
extern const char *const http_custom_headers[]; /* ended by NULL */

bool http_configure(struct proto_config *config, const struct setting *node, struct error *error);
bool http_configure_log(struct proto_config *config, const struct setting *node,
                        struct error *error);
bool http_configure_alert(struct proto_config *config, const struct setting *node,
                          struct error *error);

static inline uint64_t http_setting(const struct proto_config *config, enum http_setting setting)
{
    return config->own[APP_HTTP1][setting];
}

static inline struct body_limits http_body_limits(const struct proto_config *config,
                                                  enum direction direction)
{
    const uint64_t *own =
        &config->own[APP_HTTP1][direction == TO_SERVER ? HTTP_REQUEST_LIMIT : HTTP_RESPONSE_LIMIT];
    return (struct body_limits){own[0], own[1], own[2]};
}

static inline void http_set_body_limits(struct proto_config *config, enum direction direction,
                                        struct body_limits limits)
{
    uint64_t *own =
        &config->own[APP_HTTP1][direction == TO_SERVER ? HTTP_REQUEST_LIMIT : HTTP_RESPONSE_LIMIT];
    own[0] = limits.limit;
    own[1] = limits.first_window;
    own[2] = limits.window;
}

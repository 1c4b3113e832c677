#include "config.h"

enum {
    REQUEST_LIMIT,
    REQUEST_FIRST,
    REQUEST_WINDOW,
    RESPONSE_LIMIT,
    RESPONSE_FIRST,
    RESPONSE_WINDOW,
    DECODE_PATH,
    DECODE_QUERY
};

const struct setting_row http_settings[] = {
    [REQUEST_LIMIT] = {.key = "libhtp.default-config.request-body-limit",
                       .type = SETTING_SIZE,
                       .preset = "100kb",
                       .help = "How much of a request's body is inspected; 0 for all"},
    [REQUEST_FIRST] = {.key = "libhtp.default-config.request-body-minimal-inspect-size",
                       .type = SETTING_SIZE,
                       .preset = "32kb",
                       .help = "The first window of a request's body"},
    [REQUEST_WINDOW] = {.key = "libhtp.default-config.request-body-inspect-window",
                        .type = SETTING_SIZE,
                        .preset = "4kb",
                        .help = "The later windows of a request's body"},
    [RESPONSE_LIMIT] = {.key = "libhtp.default-config.response-body-limit",
                        .type = SETTING_SIZE,
                        .preset = "100kb",
                        .help = "How much of a response's body is inspected; 0 for all"},
    [RESPONSE_FIRST] = {.key = "libhtp.default-config.response-body-minimal-inspect-size",
                        .type = SETTING_SIZE,
                        .preset = "40kb",
                        .help = "The first window of a response's body"},
    [RESPONSE_WINDOW] = {.key = "libhtp.default-config.response-body-inspect-window",
                         .type = SETTING_SIZE,
                         .preset = "16kb",
                         .help = "The later windows of a response's body"},
    [DECODE_PATH] = {.key = "libhtp.default-config.double-decode-path",
                     .type = SETTING_BOOL,
                     .preset = "no",
                     .help = "Decode a URI's path twice"},
    [DECODE_QUERY] = {.key = "libhtp.default-config.double-decode-query",
                      .type = SETTING_BOOL,
                      .preset = "no",
                      .help = "Decode a URI's query twice"},
    {0},
};

bool http_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    return setting_read_number(node, &http_settings[REQUEST_LIMIT],
                               &config->bodies[TO_SERVER].limit, error) &&
           setting_read_number(node, &http_settings[REQUEST_FIRST],
                               &config->bodies[TO_SERVER].first_window, error) &&
           setting_read_number(node, &http_settings[REQUEST_WINDOW],
                               &config->bodies[TO_SERVER].window, error) &&
           setting_read_number(node, &http_settings[RESPONSE_LIMIT],
                               &config->bodies[TO_CLIENT].limit, error) &&
           setting_read_number(node, &http_settings[RESPONSE_FIRST],
                               &config->bodies[TO_CLIENT].first_window, error) &&
           setting_read_number(node, &http_settings[RESPONSE_WINDOW],
                               &config->bodies[TO_CLIENT].window, error) &&
           setting_read_bool(node, &http_settings[DECODE_PATH], &config->double_decode_path,
                             error) &&
           setting_read_bool(node, &http_settings[DECODE_QUERY], &config->double_decode_query,
                             error);
}

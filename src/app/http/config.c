#include "config.h"

#include "sounder/error.h"

#define LIBHTP "libhtp.default-config."

enum { PERSONALITY = HTTP_URI_INCLUDES_ALL + 1 };

static const char *const personalities[] = {"IDS",     "Minimal", "Generic", "Apache_2",
                                            "IIS_4_0", "IIS_5_0", "IIS_5_1", "IIS_6_0",
                                            "IIS_7_0", "IIS_7_5", NULL};

const struct setting_row http_settings[] = {
    [HTTP_REQUEST_LIMIT] = {LIBHTP "request-body-limit", SETTING_SIZE, "100kb",
                            .help = "How much of a request's body is inspected; 0 for all"},
    [HTTP_REQUEST_FIRST] = {LIBHTP "request-body-minimal-inspect-size", SETTING_SIZE, "32kb",
                            .help = "The first window of a request's body"},
    [HTTP_REQUEST_WINDOW] = {LIBHTP "request-body-inspect-window", SETTING_SIZE, "4kb",
                             .help = "The later windows of a request's body"},
    [HTTP_RESPONSE_LIMIT] = {LIBHTP "response-body-limit", SETTING_SIZE, "100kb",
                             .help = "How much of a response's body is inspected; 0 for all"},
    [HTTP_RESPONSE_FIRST] = {LIBHTP "response-body-minimal-inspect-size", SETTING_SIZE, "40kb",
                             .help = "The first window of a response's body"},
    [HTTP_RESPONSE_WINDOW] = {LIBHTP "response-body-inspect-window", SETTING_SIZE, "16kb",
                              .help = "The later windows of a response's body"},
    [HTTP_DECODE_PATH_TWICE] = {LIBHTP "double-decode-path", SETTING_BOOL, "no",
                                .help = "Decode a URI's path twice"},
    [HTTP_DECODE_QUERY_TWICE] = {LIBHTP "double-decode-query", SETTING_BOOL, "no",
                                 .help = "Decode a URI's query twice"},
    [HTTP_KEEP_BACKSLASHES] = {LIBHTP "path-convert-backslash-separators", SETTING_BOOL, NULL,
                               .help = "Turn backslashes in a path into slashes"},
    [HTTP_KEEP_SEPARATORS] = {LIBHTP "path-separators-compress", SETTING_BOOL, NULL,
                              .help = "Merge a run of slashes into one"},
    [HTTP_KEEP_ENCODED_SEPARATORS] = {LIBHTP "path-separators-decode", SETTING_BOOL, NULL,
                                      .help = "Decode %2F in a path"},
    [HTTP_KEEP_WIDE_ESCAPES] = {LIBHTP "u-encoding-decode", SETTING_BOOL, NULL,
                                .help = "Decode %uXXXX in a path"},
    [HTTP_KEEP_UTF8] = {LIBHTP "path-utf8-convert-bestfit", SETTING_BOOL, NULL,
                        .help =
                            "Turn UTF-8 in a path into the single bytes that look most like it"},
    [HTTP_LOWER_PATH] = {LIBHTP "path-convert-lowercase", SETTING_BOOL, "no",
                         .help = "Turn a path into lower case"},
    [HTTP_PLUS_IS_SPACE] = {LIBHTP "query-plusspace-decode", SETTING_BOOL, "no",
                            .help = "Turn + in a query into a space"},
    [HTTP_URI_INCLUDES_ALL] =
        {LIBHTP "uri-include-all", SETTING_BOOL, "no",
         .help = "Keep the scheme, the user and the host of a target in `http.uri`"},
    [PERSONALITY] =
        {LIBHTP "personality", SETTING_CHOICE, "IDS",
         "The kind of server. It gives the defaults of the five keys above that have none",
         .choices = personalities},
    {0},
};

static void apply_personality(uint64_t *own, struct slice name)
{
    bool ids = slice_equal(name, SLICE("IDS")), iis = slice_starts_with(name, SLICE("IIS"));
    bool minimal = slice_equal(name, SLICE("Minimal"));
    bool apache = slice_equal(name, SLICE("Apache_2"));
    bool old_iis =
        slice_starts_with(name, SLICE("IIS_4")) || slice_starts_with(name, SLICE("IIS_5"));
    own[HTTP_KEEP_BACKSLASHES] = own[HTTP_KEEP_ENCODED_SEPARATORS] = minimal || apache;
    own[HTTP_KEEP_SEPARATORS] = minimal;
    own[HTTP_KEEP_WIDE_ESCAPES] = !ids && (!iis || old_iis);
    own[HTTP_KEEP_UTF8] = !ids;
}

/* The setting is 1 if the key says `stored`. */
static bool read_flag(const struct setting *node, const struct setting_row *row, bool stored,
                      uint64_t *setting, struct error *error)
{
    bool value = *setting ? stored : !stored;
    bool read = setting_read_bool(node, row, &value, error);
    *setting = value == stored;
    return read;
}

bool http_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    uint64_t *own = config->own[APP_HTTP1];
    unsigned personality = 0;
    bool read = setting_read_choice(node, &http_settings[PERSONALITY], &personality, error);
    apply_personality(own, slice_of_string(personalities[personality]));
    for (size_t i = 0; read && i < PERSONALITY; i++) {
        bool keeps = i >= HTTP_KEEP_BACKSLASHES && i <= HTTP_KEEP_UTF8;
        read = http_settings[i].type == SETTING_SIZE
                   ? setting_read_number(node, &http_settings[i], &own[i], error)
                   : read_flag(node, &http_settings[i], !keeps, &own[i], error);
    }
    return read;
}

const char *const http_custom_headers[] = {"accept",
                                           "accept-charset",
                                           "accept-datetime",
                                           "accept-encoding",
                                           "accept-language",
                                           "accept-range",
                                           "accept-ranges",
                                           "age",
                                           "allow",
                                           "authorization",
                                           "cache-control",
                                           "connection",
                                           "content-disposition",
                                           "content-encoding",
                                           "content-language",
                                           "content-length",
                                           "content-location",
                                           "content-md5",
                                           "content-range",
                                           "content-type",
                                           "cookie",
                                           "date",
                                           "dnt",
                                           "etag",
                                           "expires",
                                           "from",
                                           "host",
                                           "last-modified",
                                           "link",
                                           "location",
                                           "max-forwards",
                                           "org-src-ip",
                                           "origin",
                                           "pragma",
                                           "proxy-authenticate",
                                           "proxy-authorization",
                                           "range",
                                           "referer",
                                           "refresh",
                                           "retry-after",
                                           "server",
                                           "set-cookie",
                                           "te",
                                           "trailer",
                                           "transfer-encoding",
                                           "true-client-ip",
                                           "upgrade",
                                           "user-agent",
                                           "vary",
                                           "via",
                                           "warning",
                                           "www-authenticate",
                                           "x-authenticated-user",
                                           "x-bluecoat-via",
                                           "x-flash-version",
                                           "x-forwarded-for",
                                           "x-forwarded-proto",
                                           "x-real-ip",
                                           "x-requested-with",
                                           NULL};
_Static_assert(COUNT_OF(http_custom_headers) <= 64, "a setting has a bit for each");

enum { EXTENDED, ALL_HEADERS, CUSTOM };

const struct setting_row http_log_settings[] = {
    [EXTENDED] =
        {"extended", SETTING_BOOL, "yes",
         .help = "Also write HTTP/1's referrer, method, protocol, status, redirect and length"},
    [ALL_HEADERS] = {"dump-all-headers", SETTING_CHOICE, "none", "Write every header of HTTP/1",
                     .choices = (const char *const[]){"none", "request", "response", "both", NULL}},
    [CUSTOM] = {"custom", SETTING_LIST, NULL,
                .help = "The headers to write, such as `Accept-Encoding`"},
    {0},
};

/* Suricata's manual spells the names with `_`, and one of them differently. */
static bool names_header(const char *typed, const char *header)
{
    if (slice_equal_nocase(slice_of_string(typed), SLICE("referrer")))
        typed = "referer";
    for (; *typed && *header; typed++, header++)
        if ((*typed == '_' ? '-' : ascii_lower((uint8_t)*typed)) != *header)
            return false;
    return *typed == *header;
}

static uint64_t read_custom(const struct setting *list)
{
    uint64_t chosen = 0;
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        const char *name = setting_text(item) ? setting_text(item) : "";
        size_t i = 0;
        while (http_custom_headers[i] && !names_header(name, http_custom_headers[i]))
            i++;
        if (http_custom_headers[i])
            chosen |= UINT64_C(1) << i;
        else
            log_warning("http.custom cannot choose the header \"%s\"; use dump-all-headers", name);
    }
    return chosen;
}

bool http_configure_log(struct proto_config *config, const struct setting *node,
                        struct error *error)
{
    static const uint8_t directions[] = {0, DIRECTIONS_TO_SERVER, DIRECTIONS_TO_CLIENT,
                                         DIRECTIONS_BOTH};
    uint64_t *own = config->own[APP_HTTP1];
    unsigned all = 0;
    if (!read_flag(node, &http_log_settings[EXTENDED], false, &own[HTTP_LOG_BRIEF], error) ||
        !setting_read_choice(node, &http_log_settings[ALL_HEADERS], &all, error))
        return false;
    own[HTTP_LOG_ALL_HEADERS] = directions[all];
    own[HTTP_LOG_CUSTOM] = read_custom(setting_at(node, &http_log_settings[CUSTOM]));
    own[HTTP_HEADERS_LOGGED] |= all || own[HTTP_LOG_CUSTOM];
    return true;
}

enum { BODY, BODY_PRINTABLE };

const struct setting_row http_alert_settings[] = {
    [BODY] = {"http-body", SETTING_BOOL, "no",
              .help = "Add the bodies of an HTTP transaction so far, in base64"},
    [BODY_PRINTABLE] = {"http-body-printable", SETTING_BOOL, "no", .help = "The same as text"},
    {0},
};

bool http_configure_alert(struct proto_config *config, const struct setting *node,
                          struct error *error)
{
    uint64_t *own = config->own[APP_HTTP1];
    bool read = read_flag(node, &http_alert_settings[BODY], true, &own[HTTP_ALERT_BODY], error) &&
                read_flag(node, &http_alert_settings[BODY_PRINTABLE], true,
                          &own[HTTP_ALERT_BODY_PRINTABLE], error);
    own[HTTP_BODIES_LOGGED] |= own[HTTP_ALERT_BODY] | own[HTTP_ALERT_BODY_PRINTABLE];
    return read;
}

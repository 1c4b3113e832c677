#include "config.h"
#include "header_list.h"
#include "sounder/json_payload.h"
#include "transaction.h"

static bool describe_digits(struct text *json, const char *key, struct slice digits)
{
    uint64_t number = 0;
    bool valid = slice_to_number(slice_trim(digits), 10, &number) && number <= INT64_MAX;
    if (valid)
        json_number(json, key, number);
    return valid;
}

static struct slice value_of(const struct message *message, enum buffer buffer)
{
    const struct field *field = message_find(message, buffer);
    return field ? field->value : (struct slice){0};
}

static uint64_t number_of(const struct message *message, enum buffer buffer)
{
    struct slice bytes = value_of(message, buffer);
    uint64_t number = 0;
    return cursor_be64(&bytes, &number) ? number : 0;
}

/* bytes START-END/SIZE */
static void describe_range(struct text *json, struct slice range)
{
    json_open_object(json, "content_range");
    json_bytes(json, "raw", range);
    slice_split(&range, ' ');
    struct slice span = slice_split(&range, '/');
    describe_digits(json, "start", slice_split(&span, '-'));
    describe_digits(json, "end", span);
    describe_digits(json, "size", range);
    json_close_object(json);
}

static void describe_content(struct text *json, const struct message *message)
{
    struct slice type = value_of(message, BUFFER_HTTP_CONTENT_TYPE);
    if (type.data)
        json_bytes(json, "http_content_type", slice_split(&type, ';'));
    struct slice range = value_of(message, BUFFER_HTTP_CONTENT_RANGE);
    if (range.data)
        describe_range(json, range);
}

static void describe_basics(const struct message *message, struct text *json)
{
    json_field(json, "hostname", message, BUFFER_HTTP_HOST);
    describe_digits(json, "http_port", value_of(message, BUFFER_HTTP_PORT));
    if (message_find(message, BUFFER_HTTP_URI_RAW) || message_find(message, BUFFER_HTTP_METHOD) ||
        message->app != APP_HTTP1)
        json_field(json, "url", message, BUFFER_HTTP_URI_RAW);
    else
        json_string(json, "url", URI_NOT_SEEN);
    json_field(json, "http_user_agent", message, BUFFER_HTTP_USER_AGENT);
    json_field(json, "xff", message, BUFFER_HTTP_XFF);
    if (message_find(message, BUFFER_HTTP_STAT_CODE))
        describe_content(json, message);
}

static void describe_extended(const struct message *message, struct text *json)
{
    json_field(json, "http_refer", message, BUFFER_HTTP_REFERER);
    json_field(json, "http_method", message, BUFFER_HTTP_METHOD);
    json_field(json, "protocol", message, BUFFER_HTTP_REQUEST_VERSION);
    struct slice status = value_of(message, BUFFER_HTTP_STAT_CODE);
    if (!describe_digits(json, "status", status) && status.length)
        json_bytes(json, "status_string", status);
    json_field(json, "redirect", message, BUFFER_HTTP_LOCATION);
    json_number(json, "length", number_of(message, BUFFER_HTTP_LENGTH));
}

static void describe_headers(const struct message *message, uint64_t all, uint64_t custom,
                             struct text *json)
{
    header_list_describe(json, "request_headers", value_of(message, BUFFER_HTTP_REQUEST_LIST),
                         (all & DIRECTIONS_TO_SERVER) != 0, custom);
    header_list_describe(json, "response_headers", value_of(message, BUFFER_HTTP_RESPONSE_LIST),
                         (all & DIRECTIONS_TO_CLIENT) != 0, custom);
}

static void open_object(const struct message *message, struct text *json)
{
    json_open_object(json, "http");
    if (message->app != APP_HTTP1)
        json_string(json, "version", "2");
    if (!message_find(message, BUFFER_HTTP2_CONTROL)) {
        describe_basics(message, json);
        describe_extended(message, json);
    }
    if (message->app != APP_HTTP1) {
        describe_headers(message, DIRECTIONS_BOTH, 0, json);
        http2_describe_frames(message, json);
    }
}

void http_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    open_object(message, json);
    json_close_object(json);
}

void http_describe_alert(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    static const struct {
        enum buffer buffer;
        const char *encoded, *printable;
    } bodies[] = {
        {BUFFER_HTTP_LOGGED_REQUEST_BODY, "http_request_body", "http_request_body_printable"},
        {BUFFER_HTTP_LOGGED_RESPONSE_BODY, "http_response_body", "http_response_body_printable"},
    };
    open_object(message, json);
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct slice body = value_of(message, bodies[i].buffer);
        if (body.length && http_setting(config, HTTP_ALERT_BODY_PRINTABLE))
            json_printable(json, bodies[i].printable, body);
        if (body.length && http_setting(config, HTTP_ALERT_BODY))
            json_base64(json, bodies[i].encoded, body);
    }
    json_close_object(json);
}

void http_log(const struct message *message, const struct proto_config *config,
              struct proto_log *log)
{
    struct text *json = log->begin(log);
    json_open_object(json, "http");
    describe_basics(message, json);
    if (!http_setting(config, HTTP_LOG_BRIEF))
        describe_extended(message, json);
    describe_headers(message, http_setting(config, HTTP_LOG_ALL_HEADERS),
                     http_setting(config, HTTP_LOG_CUSTOM), json);
    json_close_object(json);
    log->end(log);
}

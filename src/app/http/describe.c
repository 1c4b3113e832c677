#include "numbers/http.h"
#include "transaction.h"

static void describe_digits(struct text *json, const char *key, struct slice digits)
{
    uint64_t number = 0;
    if (slice_to_number(slice_trim(digits), 10, &number) && number <= INT64_MAX)
        json_number(json, key, number);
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

void http_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    json_open_object(json, "http");
    if (message->app == APP_HTTP2)
        json_string(json, "version", "2");
    json_field(json, "hostname", message, BUFFER_HTTP_HOST);
    describe_digits(json, "http_port", value_of(message, BUFFER_HTTP_PORT));
    if (message_find(message, BUFFER_HTTP_URI_RAW) || message_find(message, BUFFER_HTTP_METHOD) ||
        message->app != APP_HTTP1)
        json_field(json, "url", message, BUFFER_HTTP_URI_RAW);
    else /* what tools know from Suricata for a response without its request */
        json_string(json, "url", "/libhtp::request_uri_not_seen");
    json_field(json, "http_user_agent", message, BUFFER_HTTP_USER_AGENT);
    json_field(json, "xff", message, BUFFER_HTTP_XFF);
    if (message_find(message, BUFFER_HTTP_STAT_CODE))
        describe_content(json, message);
    json_field(json, "http_refer", message, BUFFER_HTTP_REFERER);
    json_field(json, "http_method", message, BUFFER_HTTP_METHOD);
    json_field(json, "protocol", message, BUFFER_HTTP_REQUEST_VERSION);
    describe_digits(json, "status", value_of(message, BUFFER_HTTP_STAT_CODE));
    json_field(json, "redirect", message, BUFFER_HTTP_LOCATION);
    json_number(json, "length", number_of(message, BUFFER_HTTP_LENGTH));
    if (message->app == APP_HTTP2) {
        json_open_object(json, "http2");
        json_number(json, "stream_id", number_of(message, BUFFER_HTTP2_STREAM));
        json_close_object(json);
    }
    json_close_object(json);
}

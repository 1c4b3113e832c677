#include "doh2.h"

#include "dns/eve.h"
#include "dns/inspect.h"
#include "numbers/dns.h"
#include "numbers/doh2.h"
#include "sounder/base64.h"

static bool is_dns_type(struct slice value)
{
    return slice_starts_with_nocase(value, SLICE("application/dns-message"));
}

/* The parameter `dns`; NULL data if there is none. */
static struct slice query_in(struct slice target)
{
    slice_split(&target, '?');
    while (target.length) {
        struct slice parameter = slice_split(&target, '&');
        if (slice_starts_with(parameter, SLICE("dns=")))
            return slice_from(parameter, strlen("dns="));
    }
    return (struct slice){0};
}

void doh2_recognise(const struct headers *headers, struct proto_context *context)
{
    if (context->app == APP_HTTP2 && context->become &&
        (is_dns_type(headers_first(headers, HEADER_CONTENT_TYPE)) ||
         (is_dns_type(headers_first(headers, HEADER_ACCEPT)) &&
          query_in(headers_first(headers, HEADER_PATH)).data)))
        context->become(context, APP_DOH2);
}

static void deliver(struct http2_stream *stream, struct proto_context *context, struct slice wire)
{
    transaction_begin_message(&stream->transaction, context, context->direction);
    if (!dns_add_message(context, &dns_unicast, wire))
        return;
    message_send(context, 0);
    if (context->logged & APP_BIT(APP_DOH2))
        framing_replace(&stream->dns, context, wire);
}

void doh2_read_head(struct http2_stream *stream, struct proto_context *context)
{
    if (context->app != APP_DOH2)
        return;
    const struct head *head = stream->transaction.heads[context->direction];
    stream->transaction.holds_dns[context->direction] =
        is_dns_type(head->values[HEADER_CONTENT_TYPE]);
    struct slice query = query_in(head->line.target);
    if (query.length) {
        uint8_t *wire = arena_take(context->scratch, query.length);
        deliver(stream, context, slice_of(wire, base64url_decode(query, wire)));
    }
}

void doh2_check_size(struct http2_stream *stream, struct proto_context *context)
{
    bool *holds_dns = &stream->transaction.holds_dns[context->direction];
    if (*holds_dns && stream->transaction.kept[context->direction].length > BODY_MAX_DNS) {
        http_anomaly(context, COUNTER_HTTP2_DNS_REQUEST_TOO_LONG,
                     COUNTER_HTTP2_DNS_RESPONSE_TOO_LONG);
        *holds_dns = false;
    }
}

void doh2_end_body(struct http2_stream *stream, struct proto_context *context)
{
    doh2_check_size(stream, context);
    struct slice body = bytes_slice(&stream->transaction.kept[context->direction]);
    if (stream->transaction.holds_dns[context->direction] && body.length)
        deliver(stream, context, body);
    stream->transaction.holds_dns[context->direction] = false;
}

bool doh2_log(const struct http2_stream *stream, struct proto_context *context)
{
    if (!stream->dns.length)
        return false;
    proto_flush_anomalies(context);
    transaction_begin_message(&stream->transaction, context, TO_CLIENT);
    message_add_known(context, BUFFER_DNS_WIRE, bytes_slice(&stream->dns));
    message_send(context, MESSAGE_LOG);
    return context->config->suricata_version >= 8;
}

static void describe_dns(const struct message *message, struct text *json)
{
    const struct field *wire = message_find(message, BUFFER_DNS_WIRE);
    if (wire)
        dns_write_version_3(json, wire->value,
                            load_be16(wire->value.data + 2) & DNS_FLAG_RESPONSE ? TO_CLIENT
                                                                                : TO_SERVER,
                            message->transaction);
}

static void describe(const struct message *message, const struct proto_config *config,
                     struct text *json)
{
    http_describe(message, config, json);
    describe_dns(message, json);
}

static void describe_alert(const struct message *message, const struct proto_config *config,
                           struct text *json)
{
    http_describe_alert(message, config, json);
    describe_dns(message, json);
}

const struct protocol protocol_doh2 = {
    .name = "doh2",
    .help = "DNS over HTTP/2 in clear text",
    .setting = "doh2",
    .carries = "http http2 dns",
    .log_names = "doh2 http http2",
    .event_type = "dns",
    .bodies = {BUFFER_HTTP_REQUEST_BODY, BUFFER_HTTP_RESPONSE_BODY},
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_HIDDEN_HEADS | TRAIT_RETRIED,
    .forwarded_for = BUFFER_HTTP_CLIENTS,
    .over_tcp = true,
    .open = http2_open,
    .parse = http2_parse,
    .gap = http2_gap,
    .finish = http2_finish,
    .close = http2_close,
    .described = HTTP_DESCRIBED | BUFFER_BIT(BUFFER_DNS_WIRE),
    .describe = describe,
    .describe_alert = describe_alert,
};

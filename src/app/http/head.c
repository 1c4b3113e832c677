#include "head.h"

#include "config.h"
#include "header_list.h"
#include "uri.h"

enum {
    SINGLE_FIELDS = 28, /* more than either direction has */
    PUNCTUATION = 32,   /* more than a made-up first line and the closing line ends take */
};

#define LINE_END SLICE("\r\n")

struct builder {
    struct proto_context *context;
    const struct headers *headers;
    struct head *head;
    buffer_set wanted;
    uint8_t *end; /* of the bytes written */
    bool request, second_version;
    enum known_header cookie;
    enum buffer each_header;
    /* The normalised text: all of it, its headers, and the line of the cookies. */
    struct slice start, lines, cookie_line;
    struct field *multiple; /* where the next field of a BUFFER_MULTIPLE waits */
};

/* A rule with => finds these buffers of a request under another number in its response. */
#define ASKED(id)                                                                                  \
    {                                                                                              \
        BUFFER_##id, BUFFER_ASKED_##id                                                             \
    }
static const struct {
    enum buffer sent, asked;
} asked_buffers[] = {
    ASKED(HTTP_REQUEST_LINE),   ASKED(HTTP_PROTOCOL),     ASKED(HTTP_START),
    ASKED(HTTP_HEADER),         ASKED(HTTP_HEADER_RAW),   ASKED(HTTP_HEADER_NAMES),
    ASKED(HTTP_REQUEST_HEADER), ASKED(HTTP_HOST_RAW),     ASKED(HTTP_COOKIE),
    ASKED(HTTP_ACCEPT),         ASKED(HTTP_ACCEPT_ENC),   ASKED(HTTP_ACCEPT_LANG),
    ASKED(HTTP_CONNECTION),     ASKED(HTTP_CONTENT_TYPE), ASKED(HTTP_CONTENT_LEN),
    ASKED(HTTP2_HEADER_NAME),
};

/* Their rows are together. */
#define ASKED_BUFFERS                                                                              \
    (BUFFER_BIT(BUFFER_ASKED_FILE_DATA) - BUFFER_BIT(BUFFER_ASKED_HTTP_REQUEST_LINE))

static buffer_set wanted_of_head(const struct proto_context *context)
{
    buffer_set wanted = context->wanted;
    if (context->app == APP_HTTP1 && !http_setting(context->config, HTTP_HEADERS_LOGGED))
        wanted &= ~(BUFFER_BIT(BUFFER_HTTP_REQUEST_LIST) | BUFFER_BIT(BUFFER_HTTP_RESPONSE_LIST));
    for (size_t i = 0; UNLIKELY(wanted & ASKED_BUFFERS) && i < COUNT_OF(asked_buffers); i++)
        if (proto_wants(context, asked_buffers[i].asked))
            wanted |= BUFFER_BIT(asked_buffers[i].sent);
    return wanted;
}

static bool wants(const struct builder *builder, enum buffer buffer)
{
    return (builder->wanted & BUFFER_BIT(buffer)) != 0;
}

static struct slice put(struct builder *builder, struct slice bytes)
{
    if (!bytes.data)
        return bytes;
    memcpy(builder->end, bytes.data, bytes.length);
    builder->end += bytes.length;
    return slice_of(builder->end - bytes.length, bytes.length);
}

static struct slice written_since(const struct builder *builder, const uint8_t *start)
{
    return slice_of(start, (size_t)(builder->end - start));
}

static void add(struct builder *builder, enum buffer buffer, struct slice value)
{
    if (value.data && wants(builder, buffer))
        builder->head->fields[builder->head->field_count++] =
            (struct field){value, 0, (uint16_t)buffer};
}

static void add_value(struct builder *builder, enum buffer buffer, enum known_header kind)
{
    add(builder, buffer, builder->head->values[kind]);
}

static void add_multiple(struct builder *builder, enum buffer buffer, struct slice value)
{
    if (wants(builder, buffer))
        *builder->multiple++ = (struct field){value, 0, (uint16_t)buffer};
}

static struct slice put_joined(struct builder *builder, const struct header *header)
{
    const uint8_t *start = put(builder, header->value).data;
    while (header->next) {
        header = &builder->headers->list[header->next - 1];
        put(builder, SLICE(", "));
        put(builder, header->value);
    }
    return written_since(builder, start);
}

/* HTTP/1 lists a name once, with all its values. HTTP/2 lists each header as it came. */
static bool is_listed(const struct builder *builder, const struct header *header)
{
    return builder->second_version || !header->repeat;
}

static void put_header(struct builder *builder, const struct header *header)
{
    const uint8_t *start = builder->end;
    struct slice name = put(builder, header->name);
    put(builder, SLICE(": "));
    struct slice value =
        builder->second_version ? put(builder, header->value) : put_joined(builder, header);
    builder->head->values[header->kind] = value;
    add_multiple(builder, builder->each_header, written_since(builder, start));
    if (builder->second_version)
        add_multiple(builder, BUFFER_HTTP2_HEADER_NAME, name);
    put(builder, LINE_END);
    if (header->kind == builder->cookie)
        builder->cookie_line = written_since(builder, start);
}

static void put_normalised(struct builder *builder)
{
    const struct headers *headers = builder->headers;
    const uint8_t *start = builder->end;
    put(builder, builder->head->line.text);
    put(builder, LINE_END);
    const uint8_t *lines = builder->end;
    for (uint32_t i = 0; i < headers->count; i++)
        if (is_listed(builder, &headers->list[i]))
            put_header(builder, &headers->list[i]);
    builder->lines = written_since(builder, lines);
    if (headers->count)
        put(builder, LINE_END);
    builder->start = written_since(builder, start);
}

static void join_repeated_values(struct builder *builder)
{
    for (unsigned kind = HEADER_OTHER + 1; kind < HEADER_KINDS; kind++) {
        uint16_t first = builder->headers->first[kind];
        if (first && builder->headers->list[first - 1].next)
            builder->head->values[kind] = put_joined(builder, &builder->headers->list[first - 1]);
    }
}

static struct slice lines_without_cookies(struct builder *builder)
{
    struct slice lines = builder->lines;
    struct slice cookie = builder->cookie_line;
    if (!cookie.data)
        return lines;
    const uint8_t *start = builder->end;
    if (!builder->second_version) {
        size_t before = (size_t)(cookie.data - lines.data);
        put(builder, slice_head(lines, before));
        put(builder, slice_from(lines, before + cookie.length));
        return written_since(builder, start);
    }
    for (uint32_t i = 0; i < builder->headers->count; i++) {
        const struct header *header = &builder->headers->list[i];
        size_t length = header->name.length + header->value.length + sizeof ": \r\n" - 1;
        if (header->kind != builder->cookie)
            put(builder, slice_head(lines, length));
        lines = slice_from(lines, length);
    }
    return written_since(builder, start);
}

static struct slice put_names(struct builder *builder)
{
    const uint8_t *start = put(builder, LINE_END).data;
    for (uint32_t i = 0; i < builder->headers->count; i++) {
        if (is_listed(builder, &builder->headers->list[i])) {
            put(builder, builder->headers->list[i].name);
            put(builder, LINE_END);
        }
    }
    put(builder, LINE_END);
    return written_since(builder, start);
}

static struct slice raw_headers(const struct builder *builder)
{
    struct slice raw = builder->head->raw;
    if (builder->second_version)
        return raw;
    slice_split(&raw, '\n');
    return raw.length ? raw : (struct slice){0};
}

static void add_common(struct builder *builder)
{
    add(builder, BUFFER_HTTP_PROTOCOL, builder->head->line.version);
    add(builder, BUFFER_HTTP_HEADER_RAW, raw_headers(builder));
    if (!builder->second_version)
        add(builder, BUFFER_HTTP_START, builder->start);
    if (wants(builder, BUFFER_HTTP_HEADER) && builder->lines.length > builder->cookie_line.length)
        add(builder, BUFFER_HTTP_HEADER, lines_without_cookies(builder));
    if (wants(builder, BUFFER_HTTP_HEADER_NAMES) && builder->headers->count)
        add(builder, BUFFER_HTTP_HEADER_NAMES, put_names(builder));
    if (builder->headers->size_updates.length)
        add(builder, BUFFER_HTTP2_SIZE_UPDATES, put(builder, builder->headers->size_updates));
    add_value(builder, BUFFER_HTTP_COOKIE, builder->cookie);
    add_value(builder, BUFFER_HTTP_CONNECTION, HEADER_CONNECTION);
    add_value(builder, BUFFER_HTTP_CONTENT_TYPE, HEADER_CONTENT_TYPE);
    add_value(builder, BUFFER_HTTP_CONTENT_LEN, HEADER_CONTENT_LENGTH);
}

static struct slice put_lower_case(struct builder *builder, struct slice text)
{
    if (!text.data)
        return text;
    const uint8_t *start = builder->end;
    for (size_t i = 0; i < text.length; i++)
        *builder->end++ = ascii_lower(text.data[i]);
    return written_since(builder, start);
}

static void check_hosts(struct proto_context *context, struct authority in_target,
                        struct slice header, struct authority in_header)
{
    if (in_target.host.data && !uri_authority_is_valid(in_target))
        proto_anomaly(context, COUNTER_HTTP_REQUEST_URI_HOST_INVALID);
    if (header.data && !uri_authority_is_valid(in_header))
        proto_anomaly(context, COUNTER_HTTP_REQUEST_HEADER_HOST_INVALID);
    if (!uri_port_is_valid(in_target.port))
        proto_anomaly(context, COUNTER_HTTP_INVALID_AUTHORITY_PORT);
    if (!uri_port_is_valid(in_header.port))
        proto_anomaly(context, COUNTER_HTTP_INVALID_SERVER_PORT_IN_REQUEST);
    bool two_ports = in_target.port.data && in_header.port.data;
    if (in_target.host.data && header.data &&
        (!slice_equal_nocase(in_target.host, in_header.host) ||
         (two_ports && !slice_equal(in_target.port, in_header.port))))
        proto_anomaly(context, COUNTER_HTTP_HOST_HEADER_AMBIGUOUS);
}

/* Adds the host and the port, and gives the host as it was sent. */
static struct slice add_host(struct builder *builder, struct authority in_target)
{
    struct slice sent = builder->head->values[HEADER_HOST];
    struct slice pseudo = builder->head->values[HEADER_AUTHORITY];
    struct authority authority = uri_split_authority(sent);
    if (pseudo.data) {
        if (sent.data && !slice_equal_nocase(sent, pseudo))
            proto_anomaly(builder->context, COUNTER_HTTP2_AUTHORITY_HOST_MISMATCH);
        size_t at = slice_find_byte(pseudo, '@');
        if (at != SLICE_NOT_FOUND)
            proto_anomaly(builder->context, COUNTER_HTTP2_USERINFO_IN_URI);
        authority = uri_split_authority(slice_from(pseudo, at == SLICE_NOT_FOUND ? 0 : at + 1));
        sent = pseudo;
    } else {
        check_hosts(builder->context, in_target, sent, authority);
        if (in_target.host.data)
            authority = in_target;
    }
    struct slice host = put_lower_case(builder, authority.host);
    add(builder, BUFFER_HTTP_HOST, host);
    add(builder, BUFFER_HTTP_PORT, authority.port);
    return in_target.host.data && !pseudo.data ? host : sent;
}

static void add_list(struct builder *builder, enum buffer buffer)
{
    if (!wants(builder, buffer))
        return;
    struct slice list = header_list_write(builder->headers, !builder->second_version, builder->end);
    builder->end += list.length;
    add(builder, buffer, list);
}

/* The value of the header that the settings say lists the client and its proxies. */
static struct slice find_clients(struct builder *builder)
{
    struct slice name = slice_of_string(builder->context->config->forwarded_header);
    if (!name.length)
        return builder->head->values[HEADER_FORWARDED_FOR];
    for (uint32_t i = 0; i < builder->headers->count; i++)
        if (slice_equal_nocase(builder->headers->list[i].name, name))
            return put_joined(builder, &builder->headers->list[i]);
    return (struct slice){0};
}

static void add_request(struct builder *builder)
{
    struct head *head = builder->head;
    struct uri uri = {0};
    if (slice_equal(head->line.method, SLICE("CONNECT")) && !builder->second_version)
        uri.authority = uri_split_authority(head->line.target);
    else
        uri = uri_split(head->line.target);
    if (head->line.target.data) {
        struct slice normal = uri_normalise(&uri, builder->context, builder->end, &head->path);
        builder->end += normal.length;
        add(builder, BUFFER_HTTP_URI, normal);
    }
    struct slice raw_host = add_host(builder, uri.authority);
    add(builder, BUFFER_HTTP_URI_RAW, head->line.target);
    add(builder, BUFFER_HTTP_METHOD, head->line.method);
    add(builder, BUFFER_HTTP_REQUEST_VERSION, head->line.version);
    add_value(builder, BUFFER_HTTP_USER_AGENT, HEADER_USER_AGENT);
    add_value(builder, BUFFER_HTTP_REFERER, HEADER_REFERER);
    add_value(builder, BUFFER_HTTP_XFF, HEADER_FORWARDED_FOR);
    if (wants(builder, BUFFER_HTTP_CLIENTS))
        add(builder, BUFFER_HTTP_CLIENTS, find_clients(builder));
    add_list(builder, BUFFER_HTTP_REQUEST_LIST);
    head->summary_count = head->field_count;

    if (raw_host.length)
        add(builder, BUFFER_HTTP_HOST_RAW, raw_host);
    add(builder, BUFFER_HTTP_REQUEST_LINE, head->line.text);
    add_value(builder, BUFFER_HTTP_ACCEPT, HEADER_ACCEPT);
    add_value(builder, BUFFER_HTTP_ACCEPT_ENC, HEADER_ACCEPT_ENCODING);
    add_value(builder, BUFFER_HTTP_ACCEPT_LANG, HEADER_ACCEPT_LANGUAGE);
}

static void add_response(struct builder *builder)
{
    add(builder, BUFFER_HTTP_RESPONSE_LINE, builder->head->line.text);
    add(builder, BUFFER_HTTP_STAT_CODE, builder->head->line.code);
    add(builder, BUFFER_HTTP_STAT_MSG, builder->head->line.reason);
    add_value(builder, BUFFER_HTTP_LOCATION, HEADER_LOCATION);
    add_value(builder, BUFFER_HTTP_SERVER, HEADER_SERVER);
    add_value(builder, BUFFER_HTTP_CONTENT_RANGE, HEADER_CONTENT_RANGE);
    add_list(builder, BUFFER_HTTP_RESPONSE_LIST);
}

/* As Suricata does, with a line end. */
static void make_up_first_line(struct builder *builder)
{
    struct first_line *line = &builder->head->line;
    const uint8_t *start = builder->end;
    if (builder->request) {
        line->method = put(builder, headers_first(builder->headers, HEADER_METHOD));
        put(builder, SLICE(" "));
        line->target = put(builder, headers_first(builder->headers, HEADER_PATH));
        put(builder, SLICE(" "));
        line->version = put(builder, SLICE("HTTP/2"));
    } else {
        line->version = put(builder, SLICE("HTTP/2"));
        put(builder, SLICE(" "));
        line->code = put(builder, headers_first(builder->headers, HEADER_STATUS));
        line->reason = SLICE("");
    }
    put(builder, LINE_END);
    line->text = written_since(builder, start);
}

static void copy_first_line(struct builder *builder, struct slice raw,
                            const struct first_line *sent)
{
    struct slice copy = builder->head->raw = put(builder, raw);
    struct first_line *line = &builder->head->line;
    *line = *sent;
    struct slice *parts[] = {&line->text,   &line->version, &line->method,
                             &line->target, &line->code,    &line->reason};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->data)
            parts[i]->data = copy.data + (parts[i]->data - raw.data);
}

/* An upper bound: the normalised text and each text that is derived from it. */
static size_t bytes_needed(const struct headers *headers, struct slice raw,
                           const struct first_line *line)
{
    size_t names = headers->name_bytes + 2 * (size_t)headers->count;
    size_t values = headers->value_bytes + 2 * (size_t)headers->count;
    if (!raw.data)
        return 3 * names + 7 * values + 4 * (size_t)PUNCTUATION;
    bool cookies = headers->first[HEADER_COOKIE] || headers->first[HEADER_SET_COOKIE];
    bool plain_host =
        !headers->first[HEADER_HOST] || !headers->list[headers->first[HEADER_HOST] - 1].next;
    size_t host = plain_host ? headers_first(headers, HEADER_HOST).length : values;
    return raw.length + 2 * line->text.length + (names + values) * (1U + cookies) + names + host +
           PUNCTUATION;
}

struct head *head_new(struct proto_context *context, const struct headers *headers,
                      struct slice raw, const struct first_line *line)
{
    bool request = context->direction == TO_SERVER;
    struct builder builder = {
        .context = context,
        .headers = headers,
        .wanted = wanted_of_head(context),
        .request = request,
        .second_version = !raw.data,
        .cookie = request ? HEADER_COOKIE : HEADER_SET_COOKIE,
        .each_header = request ? BUFFER_HTTP_REQUEST_HEADER : BUFFER_HTTP_RESPONSE_HEADER,
    };
    size_t per_header = (size_t)wants(&builder, builder.each_header) + builder.second_version;
    size_t fields = SINGLE_FIELDS + per_header * headers->count;
    size_t size = sizeof(struct head) + fields * sizeof(struct field) +
                  bytes_needed(headers, raw, line) + headers->size_updates.length;
    if (wants(&builder, request ? BUFFER_HTTP_REQUEST_LIST : BUFFER_HTTP_RESPONSE_LIST))
        size += header_list_size(headers);
    if (line && http_setting(context->config, HTTP_URI_INCLUDES_ALL))
        size += line->text.length; /* the host is then written twice */
    if (context->config->forwarded_header[0])
        size += headers->value_bytes + 2 * (size_t)headers->count;
    struct head *head = builder.head = pool_take(context->pool, size);
    if (!head) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        return NULL;
    }
    *head = (struct head){.size = size};
    builder.end = (uint8_t *)(head->fields + fields);
    builder.multiple = head->fields + SINGLE_FIELDS;

    if (builder.second_version)
        make_up_first_line(&builder);
    else
        copy_first_line(&builder, raw, line);
    put_normalised(&builder);
    if (builder.second_version) {
        head->raw = builder.lines;
        join_repeated_values(&builder);
    } else {
        head->values[HEADER_AUTHORITY] = (struct slice){0};
    }
    (request ? add_request : add_response)(&builder);
    add_common(&builder);
    INVARIANT(builder.end <= (uint8_t *)head + size && head->field_count <= SINGLE_FIELDS);
    for (struct field *field = head->fields + SINGLE_FIELDS; field < builder.multiple; field++)
        head->fields[head->field_count++] = *field;
    return head;
}

void head_free(struct head *head, struct pool *pool)
{
    if (head)
        pool_give(pool, head, head->size);
}

void head_add_fresh(const struct head *head, struct proto_context *context)
{
    for (uint32_t i = 0; head && i < head->field_count; i++)
        message_add(context, head->fields[i].buffer, head->fields[i].value);
}

void head_add_known(const struct head *head, struct proto_context *context)
{
    for (uint32_t i = 0; head && i < head->field_count; i++)
        message_add_known(context, head->fields[i].buffer, head->fields[i].value);
}

void head_add_summary(const struct head *head, struct proto_context *context)
{
    for (uint32_t i = 0; head && i < head->summary_count; i++)
        message_add_known(context, head->fields[i].buffer, head->fields[i].value);
    for (uint32_t i = 0; UNLIKELY(context->wanted & ASKED_BUFFERS) && head && i < head->field_count;
         i++)
        for (size_t row = 0; row < COUNT_OF(asked_buffers); row++)
            if (asked_buffers[row].sent == head->fields[i].buffer)
                message_add_known(context, asked_buffers[row].asked, head->fields[i].value);
}

unsigned head_status(const struct head *head)
{
    uint64_t status = 0;
    bool valid =
        head && slice_to_number(head->line.code, 10, &status) && status >= 100 && status <= 999;
    return valid ? (unsigned)status : 0;
}

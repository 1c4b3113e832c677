#include "http1_head.h"

#include "first_line.h"
#include "numbers/http.h"
#include "wire/parameter.h"

static bool split(struct lines *lines, struct slice data, bool stop_at_empty)
{
    lines->count = 0;
    lines->too_many = false;
    lines->raw = data;
    for (struct slice rest = data; rest.length;) {
        size_t end = slice_find_byte(rest, '\n');
        struct slice line = slice_head(rest, end);
        rest = slice_from(rest, line.length + 1);
        if (line.length && line.data[line.length - 1] == '\r')
            line.length--;
        if (!line.length && stop_at_empty && end != SLICE_NOT_FOUND) {
            lines->raw.length -= rest.length;
            return true;
        }
        if (line.length && lines->count < COUNT_OF(lines->list))
            lines->list[lines->count++] = line;
        else if (line.length)
            lines->too_many = true;
    }
    return false;
}

bool lines_split_head(struct lines *lines, struct slice data)
{
    return split(lines, data, true);
}

void lines_split_all(struct lines *lines, struct slice data)
{
    split(lines, data, false);
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline struct slice trim_blanks(struct slice text)
{
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    while (text.length && is_blank(text.data[0]))
        text = slice_from(text, 1);
    return text;
}

static void read_header(struct headers *headers, struct proto_context *context, struct slice line)
{
    size_t colon = slice_find_byte(line, ':');
    if (colon == SLICE_NOT_FOUND) {
        if (!trim_blanks(line).length)
            return;
        http_anomaly(context, COUNTER_HTTP_REQUEST_FIELD_MISSING_COLON,
                     COUNTER_HTTP_RESPONSE_FIELD_MISSING_COLON);
        headers_add(headers, context, slice_head(line, 0), trim_blanks(line));
        return;
    }
    struct slice name = trim_blanks(slice_head(line, colon));
    if (!colon || is_blank(line.data[colon - 1]))
        http_anomaly(context, COUNTER_HTTP_REQUEST_HEADER_INVALID,
                     COUNTER_HTTP_RESPONSE_HEADER_INVALID);
    headers_add(headers, context, name, trim_blanks(slice_from(line, colon + 1)));
}

/* For browsers, an indented line with a colon is a header of its own. */
static bool continues_header(struct slice line, enum direction direction)
{
    return (line.data[0] == ' ' || line.data[0] == '\t') &&
           (direction == TO_SERVER || slice_find_byte(line, ':') == SLICE_NOT_FOUND);
}

/* The line at *index with those that continue it. */
static struct slice unfold(const struct lines *lines, struct proto_context *context,
                           uint32_t *index)
{
    uint32_t first = (*index)++;
    size_t length = lines->list[first].length;
    for (; *index < lines->count && continues_header(lines->list[*index], context->direction);
         ++*index)
        length += lines->list[*index].length;
    if (*index == first + 1)
        return lines->list[first];
    uint8_t *joined = arena_take(context->scratch, length);
    length = 0;
    for (uint32_t i = first; i < *index; length += lines->list[i++].length)
        memcpy(joined + length, lines->list[i].data, lines->list[i].length);
    return slice_of(joined, length);
}

static void read_headers(const struct lines *lines, struct proto_context *context,
                         struct headers *headers)
{
    headers_start(headers);
    for (uint32_t index = 1; index < lines->count;) {
        struct slice line = unfold(lines, context, &index);
        if (is_blank(line.data[0]))
            http_anomaly(context, COUNTER_HTTP_INVALID_REQUEST_FIELD_FOLDING,
                         COUNTER_HTTP_INVALID_RESPONSE_FIELD_FOLDING);
        if (context->direction == TO_SERVER)
            read_header(headers, context, line);
        else /* for browsers, a carriage return alone also ends a line */
            while (line.length)
                read_header(headers, context, slice_split(&line, '\r'));
    }
    if (lines->too_many)
        http_anomaly(context, COUNTER_HTTP_REQUEST_TOO_MANY_HEADERS,
                     COUNTER_HTTP_RESPONSE_TOO_MANY_HEADERS);
}

static bool is_current_version(const struct head *head)
{
    return slice_equal(head->line.version, SLICE("HTTP/1.1"));
}

static void check_request(const struct head *head, struct proto_context *context)
{
    if (!head->values[HEADER_HOST].data && is_current_version(head))
        proto_anomaly(context, COUNTER_HTTP_MISSING_HOST_HEADER);
    struct slice type = head->values[HEADER_CONTENT_TYPE];
    if (slice_starts_with_nocase(type, SLICE("multipart/form-data")) &&
        !parameter_find(type, SLICE("boundary")).length)
        proto_anomaly(context, COUNTER_HTTP_MULTIPART_GENERIC_ERROR);
    struct slice scheme = head->values[HEADER_AUTHORIZATION];
    if (scheme.data && !slice_starts_with_nocase(scheme, SLICE("basic")) &&
        !slice_starts_with_nocase(scheme, SLICE("digest")) &&
        !slice_starts_with_nocase(scheme, SLICE("bearer")))
        proto_anomaly(context, COUNTER_HTTP_REQUEST_AUTH_UNRECOGNIZED);
}

static void check_response(const struct head *head, struct proto_context *context)
{
    if (!head_status(head))
        proto_anomaly(context, COUNTER_HTTP_RESPONSE_INVALID_STATUS);
    if (slice_starts_with_nocase(head->values[HEADER_CONTENT_TYPE], SLICE("multipart/byteranges")))
        proto_anomaly(context, COUNTER_HTTP_RESPONSE_MULTIPART_BYTERANGES);
}

/* Suricata 8 ends a target at the version, and Suricata 7 at its first space. */
static void take_spaces_into_target(struct first_line *line)
{
    struct slice rest = slice_trim(line->version);
    const uint8_t *space = memrchr(rest.data, ' ', rest.length);
    if (!space)
        return;
    line->version = slice_from(line->version, (size_t)(space + 1 - line->version.data));
    line->target = slice_trim(slice_of(line->target.data, (size_t)(space - line->target.data)));
}

struct head *http1_read_head(const struct lines *lines, struct proto_context *context)
{
    struct first_line line = first_line_split(lines->list[0], context->direction);
    if (context->config->suricata_version >= 8 && line.target.data && line.version.data)
        take_spaces_into_target(&line);
    first_line_check(&line, context);
    struct headers headers;
    read_headers(lines, context, &headers);
    struct head *head = head_new(context, &headers, lines->raw, &line);
    if (head)
        (context->direction == TO_SERVER ? check_request : check_response)(head, context);
    return head;
}

static bool is_chunked(const struct head *head, struct proto_context *context)
{
    struct slice encodings = head->values[HEADER_TRANSFER_ENCODING];
    if (!encodings.data)
        return false;
    bool chunked = header_lists(encodings, SLICE("chunked"));
    if (context->direction == TO_SERVER) {
        if (!chunked || !is_current_version(head))
            proto_anomaly(context, COUNTER_HTTP_INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST);
    } else if (!chunked) {
        proto_anomaly(context, COUNTER_HTTP_INVALID_TRANSFER_ENCODING_VALUE_IN_RESPONSE);
        /* Some browsers take any value with the word in it. If they are wrong, the first size is.
         */
        for (struct slice rest = encodings; rest.length && !chunked; rest = slice_from(rest, 1))
            chunked = slice_starts_with_nocase(rest, SLICE("chunked"));
    } else if (encodings.length != strlen("chunked")) {
        proto_anomaly(context, COUNTER_HTTP_RESPONSE_ABNORMAL_TRANSFER_ENCODING);
    } else if (!is_current_version(head)) {
        proto_anomaly(context, COUNTER_HTTP_RESPONSE_CHUNKED_OLD_PROTO);
    }
    return chunked;
}

/* The first digits count, whatever is around them. */
static bool read_length(struct slice value, struct proto_context *context, uint64_t *length)
{
    struct slice digits = value;
    while (digits.length && !ascii_is_digit(digits.data[0]))
        digits = slice_from(digits, 1);
    size_t count = 0;
    while (count < digits.length && ascii_is_digit(digits.data[count]))
        count++;
    bool valid = slice_to_number(slice_head(digits, count), 10, length) && *length <= INT64_MAX;
    if (!valid || count != value.length)
        http_anomaly(context, COUNTER_HTTP_INVALID_CONTENT_LENGTH_FIELD_IN_REQUEST,
                     COUNTER_HTTP_INVALID_CONTENT_LENGTH_FIELD_IN_RESPONSE);
    return valid;
}

enum framing http1_framing(const struct head *head, struct proto_context *context, uint64_t *length)
{
    struct slice stated = head->values[HEADER_CONTENT_LENGTH];
    if (is_chunked(head, context)) {
        if (stated.data)
            proto_anomaly(context, COUNTER_HTTP_CHUNKED_WITH_CONTENT_LENGTH);
        return FRAMING_CHUNKS;
    }
    if (stated.data && read_length(stated, context, length))
        return *length ? FRAMING_LENGTH : FRAMING_NONE;
    return context->direction == TO_SERVER ? FRAMING_NONE : FRAMING_UNTIL_CLOSE;
}

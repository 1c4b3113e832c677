#include "uri.h"
#include "config.h"

enum { MAX_HOST = 255, MAX_LABEL = 63 };

static size_t find_either(struct slice text, uint8_t one, uint8_t other)
{
    struct slice before = slice_head(text, slice_find_byte(text, one));
    return slice_head(before, slice_find_byte(before, other)).length;
}

struct authority uri_split_authority(struct slice text)
{
    text = slice_trim(text);
    if (!text.length)
        return (struct authority){0};
    size_t bracket = text.data[0] == '[' ? slice_find_byte(text, ']') : 0;
    size_t colon = slice_find_byte(slice_from(text, bracket), ':');
    if (colon == SLICE_NOT_FOUND)
        return (struct authority){.host = text};
    return (struct authority){slice_trim(slice_head(text, bracket + colon)),
                              slice_from(text, bracket + colon + 1)};
}

static bool host_is_valid(struct slice host)
{
    if (!host.length || host.length > MAX_HOST)
        return false;
    if (host.data[0] == '[')
        return host.data[host.length - 1] == ']';
    size_t label = 0;
    for (size_t i = 0; i < host.length; i++) {
        uint8_t byte = host.data[i];
        bool plain = (uint8_t)((byte | 0x20) - 'a') < 26 || ascii_is_digit(byte) || byte == '-' ||
                     byte == '_';
        if (byte == '.' && label)
            label = 0;
        else if (!plain || ++label > MAX_LABEL)
            return false;
    }
    return true;
}

bool uri_port_is_valid(struct slice port)
{
    uint64_t number = 0;
    return !port.length || (slice_to_number(port, 10, &number) && number && number <= UINT16_MAX);
}

bool uri_authority_is_valid(struct authority authority)
{
    return host_is_valid(authority.host) && (authority.port.length || !authority.port.data) &&
           uri_port_is_valid(authority.port);
}

struct uri uri_split(struct slice target)
{
    struct uri uri = {.start = target};
    size_t colon =
        slice_starts_with(target, SLICE("/")) ? SLICE_NOT_FOUND : slice_find_byte(target, ':');
    if (colon != SLICE_NOT_FOUND) {
        target = slice_from(target, colon + 1);
        if (target.length > 2 && slice_starts_with(target, SLICE("//")) && target.data[2] != '/') {
            target = slice_from(target, 2);
            struct slice authority = slice_head(target, slice_find_byte(target, '/'));
            authority = slice_head(authority, find_either(authority, '?', '#'));
            target = slice_from(target, authority.length);
            size_t at = slice_find_byte(authority, '@');
            uri.authority =
                uri_split_authority(slice_from(authority, at == SLICE_NOT_FOUND ? 0 : at + 1));
        }
    }
    uri.start.length -= target.length;
    uri.path = slice_head(target, find_either(target, '?', '#'));
    uri.rest = slice_from(target, uri.path.length);
    return uri;
}

/* The value of `count` hexadecimal digits at `start`, or -1. */
static int hex_at(struct slice text, size_t start, size_t count)
{
    if (start + count > text.length)
        return -1;
    int value = 0;
    for (size_t i = start; i < start + count; i++) {
        int digit = ascii_hex_value(text.data[i]);
        if (digit < 0)
            return -1;
        value = value << 4 | digit;
    }
    return value;
}

static int wide_escape_at(struct slice text, size_t percent)
{
    bool marked = percent + 1 < text.length && ascii_lower(text.data[percent + 1]) == 'u';
    return marked ? hex_at(text, percent + 2, 4) : -1;
}

enum { DECODE_WIDE = 1 << 0, KEEP_SLASH = 1 << 1, KEEP_BACKSLASH = 1 << 2, DECODE_PLUS = 1 << 3 };

/* Undoes %XX, and what `options` add. What is malformed stays. `out` may be the text itself. */
static size_t decode_escapes(struct slice text, unsigned options, uint8_t *out)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (byte == '%') {
            int value = hex_at(text, i + 1, 2);
            int code_point = options & DECODE_WIDE ? wide_escape_at(text, i) : -1;
            bool kept = (value == '/' && (options & KEEP_SLASH)) ||
                        (value == '\\' && (options & KEEP_BACKSLASH));
            if (value >= 0 && !kept) {
                byte = (uint8_t)value;
                i += 2;
            } else if (code_point >= 0) {
                byte = uri_best_fit((uint32_t)code_point);
                i += 5;
            }
        } else if (byte == '+' && (options & DECODE_PLUS)) {
            byte = ' ';
        }
        out[length++] = byte;
    }
    return length;
}

static bool holds_escape(struct slice text)
{
    for (size_t i = slice_find_byte(text, '%'); i < text.length; i++)
        if (text.data[i] == '%' && (hex_at(text, i + 1, 2) >= 0 || wide_escape_at(text, i) >= 0))
            return true;
    return false;
}

static size_t merge_separators(const struct proto_config *config, uint8_t *path, size_t length)
{
    bool converts = !http_setting(config, HTTP_KEEP_BACKSLASHES);
    bool merges = !http_setting(config, HTTP_KEEP_SEPARATORS);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = converts && path[i] == '\\' ? '/' : path[i];
        if (!merges || byte != '/' || !kept || path[kept - 1] != '/')
            path[kept++] = byte;
    }
    return kept;
}

/* Overlong forms count, as they do for the servers that they are aimed at. */
static size_t fit_utf8(uint8_t *path, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length;) {
        uint8_t lead = path[i++];
        if (lead < 0xc0 || lead > 0xf4) {
            path[kept++] = lead < 0x80 ? lead : '?';
            continue;
        }
        unsigned missing = 1U + (lead >= 0xe0) + (lead >= 0xf0);
        uint32_t code_point = lead & (0x3fU >> missing);
        for (; missing && i < length && (path[i] & 0xc0) == 0x80; missing--)
            code_point = code_point << 6 | (path[i++] & 0x3fU);
        if (!missing)
            path[kept++] = uri_best_fit(code_point);
        else if (i < length)
            path[kept++] = '?';
    }
    return kept;
}

/* As RFC 3986 does, except that no slash is left after a dot segment at the end. */
static size_t remove_dot_segments(uint8_t *path, size_t length)
{
    size_t kept = 0;
    for (size_t start = 0, end = 0; start < length; start = end) {
        bool rooted = path[start] == '/';
        for (end = start + 1; end < length && path[end] != '/';)
            end++;
        struct slice name = slice_of(path + start + rooted, end - start - rooted);
        bool up = slice_equal(name, SLICE(".."));
        if (!up && !slice_equal(name, SLICE("."))) {
            memmove(path + kept, path + start, end - start);
            kept += end - start;
            continue;
        }
        while (up && kept && path[--kept] != '/')
            continue;
        if (!rooted || end + 1 == length)
            end++;
    }
    return kept;
}

static bool path_is_normal(struct slice path)
{
    uint8_t previous = '/';
    for (size_t i = 0; i < path.length; previous = path.data[i++]) {
        uint8_t byte = path.data[i];
        if (byte == '%' || byte == '\\' || byte >= 0x80 ||
            (previous == '/' && (byte == '.' || (byte == '/' && i))))
            return false;
    }
    return true;
}

static size_t decode_again(struct proto_context *context, uint8_t *text, size_t length)
{
    size_t decoded = decode_escapes(slice_of(text, length), 0, text);
    if (decoded != length)
        proto_anomaly(context, COUNTER_HTTP_DOUBLE_ENCODED_URI);
    return decoded;
}

static size_t normalise_path(struct slice path, struct proto_context *context, uint8_t *out)
{
    if (path_is_normal(path)) {
        if (path.length)
            memcpy(out, path.data, path.length);
        return path.length;
    }
    const struct proto_config *config = context->config;
    unsigned options = http_setting(config, HTTP_KEEP_WIDE_ESCAPES) ? 0 : DECODE_WIDE;
    if (http_setting(config, HTTP_KEEP_ENCODED_SEPARATORS))
        options |= KEEP_SLASH | (http_setting(config, HTTP_KEEP_BACKSLASHES) ? 0U : KEEP_BACKSLASH);
    size_t length = merge_separators(config, out, decode_escapes(path, options, out));
    if (!http_setting(config, HTTP_KEEP_UTF8))
        length = fit_utf8(out, length);
    length = remove_dot_segments(out, length);
    return http_setting(config, HTTP_DECODE_PATH_TWICE) ? decode_again(context, out, length)
                                                        : length;
}

struct slice uri_normalise(const struct uri *uri, struct proto_context *context, uint8_t *out,
                           struct slice *path)
{
    const struct proto_config *config = context->config;
    size_t before = http_setting(config, HTTP_URI_INCLUDES_ALL) ? uri->start.length : 0;
    if (before)
        memcpy(out, uri->start.data, before);
    *path = slice_of(out + before, normalise_path(uri->path, context, out + before));
    for (size_t i = 0; http_setting(config, HTTP_LOWER_PATH) && i < path->length; i++)
        out[before + i] = ascii_lower(path->data[i]);
    uint8_t *rest = out + before + path->length;
    size_t rest_length =
        decode_escapes(uri->rest, http_setting(config, HTTP_PLUS_IS_SPACE) ? DECODE_PLUS : 0, rest);
    if (http_setting(config, HTTP_DECODE_QUERY_TWICE))
        rest_length = decode_again(context, rest, rest_length);
    struct slice normal = slice_of(out, before + path->length + rest_length);
    if (holds_escape(normal))
        proto_anomaly(context, COUNTER_HTTP_URI_STILL_ENCODED);
    return normal;
}

#include "first_line.h"
#include "numbers/http.h"

/* In any case. Unless `whole`, the word may be a method's start. */
static bool matches_method(struct slice word, bool whole)
{
    static const char methods[][17] = {
        "GET",
        "POST",
        "HEAD",
        "PUT",
        "OPTIONS",
        "CONNECT",
        "DELETE",
        "PATCH",
        "TRACE",
        "PROPFIND",
        "PROPPATCH",
        "MKCOL",
        "COPY",
        "MOVE",
        "LOCK",
        "UNLOCK",
        "CHECKOUT",
        "UNCHECKOUT",
        "CHECKIN",
        "UPDATE",
        "LABEL",
        "REPORT",
        "MKWORKSPACE",
        "MKACTIVITY",
        "MERGE",
        "INVALID",
        "VERSION-CONTROL",
        "BASELINE-CONTROL",
    };
    if (!word.length || word.length >= sizeof methods[0])
        return false;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (!(whole && methods[i][word.length]) && methods[i][word.length - 1] &&
            slice_equal_nocase(word, slice_of(methods[i], word.length)))
            return true;
    return false;
}

static bool is_known_method(struct slice word)
{
    return matches_method(word, true);
}

static bool is_upper_case(struct slice word)
{
    for (size_t i = 0; i < word.length; i++)
        if (word.data[i] >= 'a')
            return false;
    return true;
}

static enum likeness begins_with(struct slice bytes, struct slice prefix)
{
    if (!slice_starts_with_nocase(prefix, slice_head(bytes, prefix.length)))
        return LIKENESS_NO;
    return bytes.length < prefix.length ? LIKENESS_MORE : LIKENESS_YES;
}

static struct slice method_at(struct slice bytes)
{
    size_t length = 0;
    for (; length < MIN_OF(bytes.length, FIRST_LINE_MAX_METHOD); length++) {
        uint8_t byte = bytes.data[length];
        if ((uint8_t)((byte | 0x20) - 'a') >= 26 && (!length || (byte != '-' && byte != '_')))
            break;
    }
    return slice_head(bytes, length);
}

/* A path, or a scheme, which is spelt like a method. */
static enum likeness target_begins(struct slice bytes)
{
    size_t scheme = method_at(bytes).length;
    return begins_with(slice_from(bytes, scheme), scheme ? SLICE("://") : SLICE("/"));
}

enum likeness first_line_begins(struct slice bytes, enum direction direction)
{
    if (direction == TO_CLIENT) {
        enum likeness likeness = begins_with(bytes, SLICE("HTTP/"));
        return likeness == LIKENESS_NO ? begins_with(bytes, SLICE("HTTP ")) : likeness;
    }
    struct slice method = method_at(bytes);
    struct slice rest = slice_from(bytes, method.length);
    if (!rest.length)
        return is_upper_case(method) || matches_method(method, false) ? LIKENESS_MORE : LIKENESS_NO;
    if (!method.length || (rest.data[0] != ' ' && rest.data[0] != '\t'))
        return LIKENESS_NO;
    if (is_known_method(method))
        return LIKENESS_YES;
    return is_upper_case(method) ? target_begins(slice_from(rest, 1)) : LIKENESS_NO;
}

enum likeness first_line_resumes(struct slice bytes, enum direction direction)
{
    enum likeness likeness = first_line_begins(bytes, direction);
    struct slice word = method_at(bytes);
    if (likeness != LIKENESS_YES || (direction == TO_SERVER && is_upper_case(word)))
        return likeness;
    if (direction == TO_CLIENT)
        return bytes.data[word.length] == '/' ? LIKENESS_YES : LIKENESS_NO;
    return target_begins(slice_from(bytes, word.length + 1));
}

/* Whether `bytes` begin like `form`, in which # is any digit. */
static enum likeness has_form(struct slice bytes, struct slice form)
{
    for (size_t i = 0; i < MIN_OF(bytes.length, form.length); i++)
        if (form.data[i] == '#' ? !ascii_is_digit(bytes.data[i]) : bytes.data[i] != form.data[i])
            return LIKENESS_NO;
    return bytes.length < form.length ? LIKENESS_MORE : LIKENESS_YES;
}

#define STATUS_FORM SLICE("HTTP/1.# ###")
#define REQUEST_END_FORM SLICE(" HTTP/1.#\r\n")

size_t first_line_within(struct slice line, enum direction direction)
{
    if (line.length < STATUS_FORM.length || memcmp(line.data + line.length - 2, "\r\n", 2) != 0)
        return line.length;
    if (direction == TO_CLIENT) {
        const uint8_t *found = memmem(line.data, line.length, "HTTP/1.", strlen("HTTP/1."));
        size_t at = found ? (size_t)(found - line.data) : line.length;
        return has_form(slice_from(line, at), STATUS_FORM) == LIKENESS_YES ? at : line.length;
    }
    size_t target_end = line.length - REQUEST_END_FORM.length;
    if (has_form(slice_from(line, target_end), REQUEST_END_FORM) != LIKENESS_YES)
        return line.length;
    const uint8_t *space = memrchr(line.data, ' ', target_end);
    size_t end = space ? (size_t)(space - line.data) : 0;
    for (size_t length = MIN_OF(end, FIRST_LINE_MAX_METHOD); length; length--)
        if (is_known_method(slice_of(space - length, length)))
            return end - length;
    return line.length;
}

enum probe_result first_line_search(const struct probe_input *input)
{
    struct slice data = slice_head(input->data, PROBE_MAX_BYTES);
    if ((uint8_t)(data.data[0] - 'A') >= 26)
        return PROBE_NO;
    enum likeness likeness = has_form(data, STATUS_FORM);
    if (likeness != LIKENESS_NO)
        return likeness == LIKENESS_YES ? PROBE_SERVER : PROBE_MORE;
    likeness = first_line_begins(data, TO_SERVER);
    if (likeness == LIKENESS_YES) {
        size_t end = method_at(data).length + 1;
        while (end < data.length && data.data[end] > ' ')
            end++;
        /* A target may be longer than a probe can wait for. */
        if (end < PROBE_MAX_BYTES - REQUEST_END_FORM.length)
            likeness = has_form(slice_from(data, end), SLICE(" HTTP/1.#"));
    }
    if (likeness == LIKENESS_YES)
        return PROBE_CLIENT;
    return likeness == LIKENESS_MORE ? PROBE_MORE : PROBE_NO;
}

/* Other protocols have lines like a request's, so an unknown method needs the version too. */
static enum probe_result probe_version(struct slice data)
{
    struct slice line = slice_head(data, slice_find_byte(data, '\n'));
    if (memmem(line.data, line.length, " HTTP/1.", strlen(" HTTP/1.")))
        return PROBE_CLIENT;
    return line.length == data.length ? PROBE_MORE : PROBE_NO;
}

enum probe_result first_line_probe(const struct probe_input *input)
{
    struct slice data = slice_head(input->data, PROBE_MAX_BYTES);
    enum likeness response = begins_with(data, SLICE("HTTP/1."));
    if (response == LIKENESS_NO)
        response = begins_with(data, SLICE("HTTP/0.9"));
    if (response != LIKENESS_NO)
        return response == LIKENESS_YES ? PROBE_SERVER : PROBE_MORE;

    bool indented = ascii_is_space(data.data[0]);
    while (data.length && ascii_is_space(data.data[0]))
        data = slice_from(data, 1);
    enum likeness request = first_line_begins(data, TO_SERVER);
    if (request != LIKENESS_YES)
        return request == LIKENESS_MORE ? PROBE_MORE : PROBE_NO;
    return !indented && is_known_method(method_at(data)) ? PROBE_CLIENT : probe_version(data);
}

static struct slice after_space(struct slice text)
{
    while (text.length && ascii_is_space(text.data[0]))
        text = slice_from(text, 1);
    return text.length ? text : (struct slice){0};
}

static struct slice word_at(struct slice text)
{
    size_t length = 0;
    while (length < text.length && !ascii_is_space(text.data[length]))
        length++;
    return slice_head(text, length);
}

struct first_line first_line_split(struct slice text, enum direction direction)
{
    struct first_line line = {.text = text};
    struct slice first = word_at(text);
    struct slice rest = after_space(slice_from(text, first.length));
    if (direction == TO_CLIENT) {
        line.version = first;
        line.code = word_at(rest);
        line.reason = after_space(slice_from(rest, line.code.length));
    } else {
        /* Other white space ends the target only if no space follows. */
        size_t space = slice_find_byte(rest, ' ');
        line.method = first;
        line.target = space == SLICE_NOT_FOUND ? word_at(rest) : slice_head(rest, space);
        line.version = after_space(slice_from(rest, line.target.length));
    }
    return line;
}

static bool is_valid_version(struct slice version)
{
    return slice_equal(version, SLICE("HTTP/1.1")) || slice_equal(version, SLICE("HTTP/1.0")) ||
           slice_equal(version, SLICE("HTTP/0.9"));
}

/* Tab, line feed, vertical tab, form feed or carriage return. No early exit, so it vectorises. */
static bool has_odd_space(struct slice text)
{
    uint8_t found = 0;
    for (size_t i = 0; i < text.length; i++)
        found |= (uint8_t)(text.data[i] - '\t') < 5;
    return found;
}

void first_line_check(const struct first_line *line, struct proto_context *context)
{
    if (context->direction == TO_CLIENT) {
        if (!is_valid_version(line->version))
            proto_anomaly(context, COUNTER_HTTP_RESPONSE_INVALID_PROTOCOL);
        return;
    }
    if (!line->target.data || (!is_valid_version(line->version) && !is_known_method(line->method)))
        proto_anomaly(context, COUNTER_HTTP_REQUEST_LINE_INVALID);
    if (!line->target.data)
        return;
    size_t target_at = (size_t)(line->target.data - line->text.data);
    if (has_odd_space(slice_head(line->text, target_at)))
        proto_anomaly(context, COUNTER_HTTP_METHOD_DELIM_NON_COMPLIANT);
    if (has_odd_space(slice_head(slice_from(line->text, target_at), line->target.length + 1)))
        proto_anomaly(context, COUNTER_HTTP_URI_DELIM_NON_COMPLIANT);
    if (!line->version.data)
        proto_anomaly(context, COUNTER_HTTP_REQUEST_LINE_MISSING_PROTOCOL);
}

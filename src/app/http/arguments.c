#include "arguments.h"

#include <ctype.h>

#include "numbers/http.h"

/* The headers whose values have a buffer. */
static const struct {
    const char *field;
    enum buffer buffer;
} header_fields[] = {
    {"user-agent", BUFFER_HTTP_USER_AGENT},
    {"referer", BUFFER_HTTP_REFERER},
    {"accept", BUFFER_HTTP_ACCEPT},
    {"accept-encoding", BUFFER_HTTP_ACCEPT_ENC},
    {"accept-language", BUFFER_HTTP_ACCEPT_LANG},
    {"connection", BUFFER_HTTP_CONNECTION},
    {"content-type", BUFFER_HTTP_CONTENT_TYPE},
    {"content-length", BUFFER_HTTP_CONTENT_LEN},
    {"location", BUFFER_HTTP_LOCATION},
    {"server", BUFFER_HTTP_SERVER},
};

static bool is_header_name(struct slice name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isalnum(name.data[i]) && name.data[i] != '_' && name.data[i] != '-')
            return false;
    return name.length > 0;
}

static struct slice surround(struct rule_builder *builder, const char *before, struct slice middle,
                             const char *after)
{
    struct text text = {0};
    text_format(&text, "%s%.*s%s", before, SLICE_FORMAT(middle), after);
    struct slice kept = arena_slice(builder->arena, text_slice(&text));
    text_free(&text);
    return kept;
}

static bool choose_field(struct rule_builder *builder, struct slice field,
                         struct buffer_choice *choice)
{
    for (size_t i = 0; i < COUNT_OF(header_fields); i++) {
        if (slice_equal_nocase(field, slice_of_string(header_fields[i].field))) {
            choice->buffer = header_fields[i].buffer;
            return true;
        }
    }
    if (!is_header_name(field))
        return error_set(builder->error, "expected a header's name after field");
    if (slice_equal_nocase(field, SLICE("cookie")) ||
        slice_equal_nocase(field, SLICE("set-cookie")))
        return error_set(builder->error, "cookies are not in this buffer; use http_cookie");
    choice->presence = surround(builder, "\"/^", field, ": /mi\"");
    choice->part = surround(builder, "\"(?mi)^", field, ": ([^\\r\\n]*)\"");
    return true;
}

/* Only the raw URI can be taken apart: in the normalised one, %3F has become a `?`. */
static bool choose_uri_part(struct slice part, struct buffer_choice *choice)
{
    if (slice_equal_nocase(part, SLICE("path"))) {
        choice->part = SLICE("\"^(?:[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*)?([^?#]*)\"");
    } else if (slice_equal_nocase(part, SLICE("query"))) {
        choice->presence = SLICE("\"/^[^?#]*\\?/\"");
        choice->part = SLICE("\"\\?([^#]*)\"");
    }
    return choice->part.length > 0;
}

enum argument_result http_buffer_argument(struct rule_builder *builder, struct slice name,
                                          struct slice argument, struct buffer_choice *choice)
{
    struct slice rest = argument, word = value_word(&rest);
    if (choice->buffer == BUFFER_HTTP_HEADER && !choice->part.length &&
        slice_equal_nocase(word, SLICE("field")))
        return choose_field(builder, rest, choice) ? ARGUMENT_TAKEN : ARGUMENT_REFUSED;
    if (choice->buffer == BUFFER_HTTP_URI_RAW && !choice->part.length &&
        choose_uri_part(argument, choice))
        return ARGUMENT_TAKEN;
    /* These say when to look. A rule is always tried once all its buffers are there. */
    bool says_when = slice_equal_nocase(argument, SLICE("with_header")) ||
                     slice_equal_nocase(argument, SLICE("with_body")) ||
                     slice_equal_nocase(argument, SLICE("with_trailer"));
    return says_when && slice_starts_with_nocase(name, SLICE("http_")) ? ARGUMENT_TAKEN
                                                                       : ARGUMENT_UNKNOWN;
}

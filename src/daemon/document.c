/* JSON from a socket, where a value may come in pieces. */
#include <stdlib.h>

#include "sounder/daemon_control.h"

struct feed {
    struct slice rest;
    bool starved; /* the parser asked for more than there was */
};

static size_t feed_parser(void *buffer, size_t room, void *context)
{
    struct feed *feed = context;
    struct slice part = slice_head(feed->rest, room);
    if (part.length)
        memcpy(buffer, part.data, part.length);
    feed->rest = slice_from(feed->rest, part.length);
    feed->starved |= !part.length;
    return part.length;
}

/* Jansson's error codes call a value that ends inside a word or a number wrong, so they cannot
 * tell. */
enum reading document_take(struct slice *cursor, json_t **value)
{
    struct feed feed = {*cursor, false};
    json_error_t end;
    *value = json_load_callback(feed_parser, &feed, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &end);
    if (!*value)
        return feed.starved ? READING_PARTIAL : READING_BAD;
    cursor_skip(cursor, (size_t)end.position);
    return READING_WHOLE;
}

static struct slice string_of(const json_t *value)
{
    return slice_of(json_string_value(value), json_string_length(value));
}

bool document_is(const json_t *value, const char *string)
{
    return json_is_string(value) && slice_equal(string_of(value), slice_of_string(string));
}

void document_add_text(struct text *text, const json_t *value)
{
    if (json_is_string(value)) {
        text_add(text, string_of(value));
        return;
    }
    char *written = json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    if (written)
        text_add_string(text, written);
    free(written);
}

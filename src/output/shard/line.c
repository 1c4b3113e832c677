/* Finding a line's mark. Only a shard writes one, so it is read as written, and not parsed. */
#include "sounder/shard_log.h"

#define MARK SLICE(",\"shard\":{\"id\":\"")

static bool take(struct slice *rest, struct slice expected)
{
    return slice_starts_with(*rest, expected) && cursor_skip(rest, expected.length);
}

static bool take_number(struct slice *rest, struct slice key, uint64_t *number)
{
    if (!take(rest, key))
        return false;
    size_t digits = 0;
    while (digits < rest->length && ascii_is_digit(rest->data[digits]))
        digits++;
    return slice_to_number(slice_head(*rest, digits), 10, number) && cursor_skip(rest, digits);
}

/* No string holds a bare quote, and nothing within the mark has its name. */
static size_t find_mark(struct slice text)
{
    const uint8_t *at = text.data + text.length;
    while (text.length && (at = memrchr(text.data, ',', (size_t)(at - text.data))))
        if (slice_starts_with(slice_from(text, (size_t)(at - text.data)), MARK))
            return (size_t)(at - text.data);
    return SLICE_NOT_FOUND;
}

static bool read_place(struct slice *rest, struct shard_line *line)
{
    struct item_place *place = &line->place;
    place->due = PLACE_OF_PACKET;
    line->live = slice_starts_with(*rest, SLICE(",\"clock\":"));
    return take_number(rest, line->live ? SLICE(",\"clock\":") : SLICE(",\"packet\":"),
                       &place->moment) &&
           (!take_number(rest, SLICE(",\"due\":"), &place->due) ||
            take_number(rest, SLICE(",\"born\":"), &place->birth));
}

static enum shard_line_kind read_mark(struct slice rest, struct shard_line *line)
{
    const struct slice end = SLICE("}}");
    uint64_t version = 0;
    if (!sensor_shard_parse(slice_split(&rest, '"'), &line->shard, &(struct error){0}))
        return LINE_UNMARKED;
    if (slice_equal(rest, end))
        return LINE_ASIDE;
    if (!take_number(&rest, SLICE(",\"v\":"), &version))
        return LINE_UNMARKED;
    if (version > SHARD_LOG_VERSION)
        return LINE_OF_LATER_VERSION;
    if (!read_place(&rest, line) || rest.length < end.length ||
        !slice_equal(slice_from(rest, rest.length - end.length), end))
        return LINE_DAMAGED;
    rest.length -= end.length;
    if (take(&rest, SLICE(",\"match\":"))) {
        line->match = rest;
        return LINE_MATCH;
    }
    return slice_equal(rest, SLICE(",\"end\":true")) ? LINE_END
           : rest.length                             ? LINE_DAMAGED
                                                     : LINE_EVENT;
}

struct shard_line shard_line_read(struct slice text)
{
    struct shard_line line = {.kind = LINE_UNMARKED};
    size_t at = find_mark(text);
    if (at != SLICE_NOT_FOUND) {
        line.event = slice_head(text, at);
        line.kind = read_mark(slice_from(text, at + MARK.length), &line);
    }
    return line;
}

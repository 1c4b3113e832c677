#include "excerpt.h"

#include "sounder/json_parser.h"

/* Lengths are multiples of 4, at which base64 can be cut. */
enum { LONGEST_STRING = 8192, SHORTEST_STRING = 128, BYTES_PER_ITEM = 32 };

static void shorten(json_t *value, size_t length)
{
    if (json_string_length(value) > length) {
        const char *string = json_string_value(value);
        size_t end = length;
        while (end && (string[end] & 0xc0) == 0x80)
            end--;
        (void)json_string_setn(value, string, end);
    }
    while (json_array_size(value) > length / BYTES_PER_ITEM)
        (void)json_array_remove(value, json_array_size(value) - 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        shorten(json_array_get(value, i), length);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        shorten(json_object_iter_value(at), length);
}

/* The length of the event as JSON in `out`, which has room for EXCERPT_LONGEST; or 0. */
static size_t dump_shortened(json_t *event, char *out)
{
    for (size_t length = LONGEST_STRING; length >= SHORTEST_STRING; length /= 2) {
        shorten(event, length);
        size_t size = json_dumpb(event, out, EXCERPT_LONGEST, JSON_COMPACT);
        if (size <= EXCERPT_LONGEST)
            return size;
    }
    return 0;
}

void excerpt_write(struct text *json, struct slice line)
{
    json_t *event = json_loadb((const char *)line.data, line.length, JSON_ALLOW_NUL, NULL);
    char shortened[EXCERPT_LONGEST];
    struct slice kept = line;
    if (line.length > EXCERPT_LONGEST) {
        json_bool(json, "shortened", true);
        kept = slice_of(shortened, event ? dump_shortened(event, shortened) : 0);
    }
    if (event && kept.length)
        json_raw(json, "event", kept);
    else
        json_bytes(json, "text", slice_head(line, EXCERPT_LONGEST));
    json_decref(event);
}

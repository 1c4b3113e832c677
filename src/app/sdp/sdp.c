#include "sdp.h"

struct line_type {
    uint8_t letter;
    bool repeats;
    enum buffer buffer; /* 0 for none */
    const char *key;    /* in EVE; NULL if it is written in another way */
};

static const struct line_type session_lines[] = {
    {'o', false, BUFFER_SDP_ORIGIN, "origin"},
    {'s', false, BUFFER_SDP_SESSION_NAME, "session_name"},
    {'i', false, BUFFER_SDP_SESSION_INFO, "session_info"},
    {'u', false, BUFFER_SDP_URI, "uri"},
    {'e', false, BUFFER_SDP_EMAIL, "email"},
    {'p', false, BUFFER_SDP_PHONE_NUMBER, "phone_number"},
    {'c', false, BUFFER_SDP_CONNECTION_DATA, "connection_data"},
    {'b', true, BUFFER_SDP_BANDWIDTH, "bandwidths"},
    {'t', true, BUFFER_SDP_TIME, NULL},
    {'r', true, BUFFER_SDP_REPEAT_TIME, NULL},
    {'z', false, BUFFER_SDP_TIMEZONE, "timezone"},
    {'k', false, BUFFER_SDP_ENCRYPTION_KEY, "encryption_key"},
    {'a', true, BUFFER_SDP_ATTRIBUTE, "attributes"},
    {0},
};

static const struct line_type media_lines[] = {
    {'m', false, BUFFER_SDP_MEDIA, "media"},
    {'i', false, BUFFER_SDP_MEDIA_INFO, "media_info"},
    {'c', false, BUFFER_SDP_MEDIA_CONNECTION_DATA, "connection_data"},
    {'k', false, BUFFER_SDP_MEDIA_ENCRYPTION_KEY, "encryption_key"},
    {'b', true, 0, "bandwidths"},
    {'a', true, 0, "attributes"},
    {0},
};

/* Takes the lines up to the next one of this type, and gives its value. */
static bool next_value(struct slice *lines, uint8_t letter, struct slice *value)
{
    while (lines->length) {
        struct slice line = slice_split(lines, '\n');
        if (line.length >= 2 && line.data[0] == letter && line.data[1] == '=') {
            *value = slice_trim(slice_from(line, 2));
            return true;
        }
    }
    return false;
}

/* Takes a line, and those that follow it before the next one of this type. */
static struct slice take_section(struct slice *lines, uint8_t letter)
{
    const uint8_t mark[] = {'\n', letter, '='};
    const uint8_t *end = memmem(lines->data, lines->length, mark, sizeof mark);
    struct slice section =
        slice_head(*lines, end ? (size_t)(end - lines->data) + 1 : lines->length);
    *lines = slice_from(*lines, section.length);
    return section;
}

static void add_section(struct proto_context *context, struct slice section,
                        const struct line_type *type)
{
    for (; type->letter; type++) {
        if (!type->buffer || !proto_wants(context, type->buffer))
            continue;
        struct slice rest = section, value;
        for (bool more = true; more && next_value(&rest, type->letter, &value);
             more = type->repeats)
            message_add(context, type->buffer, value);
    }
}

void sdp_add(struct proto_context *context, struct slice body)
{
    if (!slice_starts_with(body, SLICE("v=")) || slice_find_byte(body, '\n') == SLICE_NOT_FOUND)
        return;
    message_add_known(context, BUFFER_SDP_TEXT, body);
    add_section(context, take_section(&body, 'm'), session_lines);
    while (body.length)
        add_section(context, take_section(&body, 'm'), media_lines);
}

static void describe_section(struct text *json, struct slice section, const struct line_type *type)
{
    for (; type->letter; type++) {
        struct slice rest = section, value;
        if (!type->key || !next_value(&rest, type->letter, &value))
            continue;
        if (!type->repeats) {
            json_bytes(json, type->key, value);
            continue;
        }
        json_open_array(json, type->key);
        do
            json_bytes(json, NULL, value);
        while (next_value(&rest, type->letter, &value));
        json_close_array(json);
    }
}

/* An array with an object for each section that begins with the first of `types`. */
static void describe_sections(struct text *json, const char *key, struct slice lines,
                              const struct line_type *types)
{
    take_section(&lines, types->letter);
    if (!lines.length)
        return;
    json_open_array(json, key);
    while (lines.length) {
        json_open_object(json, NULL);
        describe_section(json, take_section(&lines, types->letter), types);
        json_close_object(json);
    }
    json_close_array(json);
}

void sdp_describe(const struct message *message, struct text *json)
{
    static const struct line_type time_lines[] = {
        {'t', false, 0, "time"}, {'r', false, 0, "repeat_time"}, {0}};
    const struct field *text = message_find(message, BUFFER_SDP_TEXT);
    if (!text)
        return;
    struct slice rest = text->value, session = take_section(&rest, 'm');
    json_open_object(json, "sdp");
    describe_section(json, session, session_lines);
    describe_sections(json, "time_descriptions", session, time_lines);
    describe_sections(json, "media_descriptions", text->value, media_lines);
    json_close_object(json);
}

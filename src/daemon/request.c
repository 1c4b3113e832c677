/* Requests, from bytes that anyone may have sent. */
#include "sounder/daemon_control.h"

static enum reading unless_overlong(struct slice input)
{
    return input.length < REQUEST_MAX_BYTES ? READING_PARTIAL : READING_BAD;
}

static bool is_string_or_absent(const json_t *value)
{
    return !value || json_is_string(value);
}

enum reading control_request_take(struct slice *cursor, struct control_request *request)
{
    struct slice window = slice_head(*cursor, REQUEST_MAX_BYTES), rest = window;
    json_t *object = NULL;
    struct slice start = slice_trim(window);
    if (start.length && start.data[0] != '{')
        return READING_BAD;
    enum reading result = document_take(&rest, &object);
    if (result != READING_WHOLE)
        return result == READING_PARTIAL ? unless_overlong(window) : READING_BAD;
    *request = (struct control_request){object, json_object_get(object, "version"),
                                        json_object_get(object, "command"),
                                        json_object_get(object, "arguments")};
    if (!(request->version || request->command) || !is_string_or_absent(request->version) ||
        !is_string_or_absent(request->command)) {
        json_decref(object);
        return READING_BAD;
    }
    cursor_skip(cursor, window.length - rest.length);
    return READING_WHOLE;
}

static bool take_line(struct slice *cursor, struct slice *line)
{
    if (slice_find_byte(*cursor, '\n') == SLICE_NOT_FOUND)
        return false;
    *line = slice_trim(slice_split(cursor, '\n'));
    return true;
}

enum reading metrics_request_take(struct slice *cursor, struct metrics_request *request)
{
    struct slice window = slice_head(*cursor, REQUEST_MAX_BYTES), rest = window, line;
    if (!take_line(&rest, &line))
        return unless_overlong(window);
    request->method = slice_split(&line, ' ');
    struct slice target = slice_split(&line, ' ');
    request->path = slice_split(&target, '?');
    if (!slice_starts_with(line, SLICE("HTTP/1.")))
        return READING_BAD;
    while (line.length)
        if (!take_line(&rest, &line))
            return unless_overlong(window);
    cursor_skip(cursor, window.length - rest.length);
    return READING_WHOLE;
}

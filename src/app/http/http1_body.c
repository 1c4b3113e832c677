#include "http1.h"
#include "numbers/http.h"

enum {
    MAX_CHUNK_LINE = 256, /* bytes of a size line that are looked at */
    MAX_CHUNK_DIGITS = 15,
};

void http1_read_body(struct reader *reader)
{
    struct side *side = reader->side;
    struct slice piece = reader_take(reader, side->remaining);
    side->remaining -= piece.length;
    if (!side->remaining && side->phase == IN_BODY) {
        http1_complete_message(reader, piece);
        return;
    }
    body_add(&side->body, reader->context, side->transaction, piece, side->remaining);
    if (!side->remaining)
        side->phase = IN_CHUNK_SIZE;
}

/* Hexadecimal digits, and anything after them. */
static bool read_size(struct slice line, struct proto_context *context, uint64_t *size)
{
    size_t digits = 0;
    for (*size = 0; digits < line.length && ascii_hex_value(line.data[digits]) >= 0; digits++) {
        if (*size >> 4 * (MAX_CHUNK_DIGITS - 1))
            return false;
        *size = *size << 4 | (uint64_t)ascii_hex_value(line.data[digits]);
    }
    if (digits && context->direction == TO_SERVER && slice_find_byte(line, ';') != SLICE_NOT_FOUND)
        proto_anomaly(context, COUNTER_HTTP_REQUEST_CHUNK_EXTENSION);
    return digits && digits < MAX_CHUNK_LINE - 1;
}

/* The line end after a chunk is read here too, as an empty line. */
void http1_read_chunk_size(struct reader *reader)
{
    struct side *side = reader->side;
    struct slice line = slice_head(reader->data, MAX_CHUNK_LINE - side->pending.length);
    if (!line.length) /* the rest of a long line */
        line = reader_take_line(reader);
    else
        line = reader_take(reader, MIN_OF(line.length - 1, slice_find_byte(line, '\n')) + 1);
    bool complete = ends_line(line);
    uint64_t *sent = &side->transaction->response_length;
    bool counted = reader->context->direction == TO_CLIENT;
    *sent += counted ? line.length : 0;
    if (side->pending.length || !complete) {
        reader_hold(reader, slice_head(line, MAX_CHUNK_LINE - side->pending.length));
        line = bytes_slice(&side->pending);
    }
    struct slice text = slice_trim(line);
    bool hopeless = text.length && ascii_hex_value(text.data[0]) < 0;
    if (!complete && !hopeless)
        return;
    if (line.length == MAX_CHUNK_LINE && !ends_line(line) && !hopeless)
        proto_anomaly(reader->context, COUNTER_HTTP_CHUNK_LINE_TOO_LONG);
    if (!text.length) {
        reader_enter(reader, IN_CHUNK_SIZE);
    } else if (read_size(text, reader->context, &side->remaining)) {
        reader_enter(reader, side->remaining ? IN_CHUNK : IN_TRAILERS);
    } else {
        http_anomaly(reader->context, COUNTER_HTTP_INVALID_REQUEST_CHUNK_LEN,
                     COUNTER_HTTP_INVALID_RESPONSE_CHUNK_LEN);
        *sent -= counted ? line.length : 0; /* it counts as body instead */
        body_add(&side->body, reader->context, side->transaction, line, 0);
        reader_enter(reader, IN_STRAY_BYTES);
    }
}

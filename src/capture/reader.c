#include "reader.h"

bool reader_open(struct reader *reader, const char *path, struct read_buffers *buffers,
                 struct counters *counters, struct error *error)
{
    *reader = (struct reader){
        .input = input_open(path, error), .format = {.counters = counters}, .buffers = buffers};
    if (!reader->input)
        return false;
    reader->buffer = read_buffer_take(buffers, 0);
    reader->unparsed = slice_of(reader->buffer->data, 0);
    return true;
}

void reader_close(struct reader *reader)
{
    if (!reader->input)
        return;
    input_close(reader->input);
    format_free(&reader->format);
    read_buffer_drop(reader->buffers, reader->buffer);
    reader->input = NULL;
}

/* Sees to it that the next record can end in the buffer in which it starts. */
static void make_room(struct reader *reader)
{
    struct read_buffer *old = reader->buffer;
    size_t needed = reader->format.needed;
    if ((size_t)(reader->unparsed.data - old->data) + needed <= old->capacity)
        return;
    bool reusable =
        old->users == 1 && old->capacity == reader->buffers->capacity && needed <= old->capacity;
    struct read_buffer *fresh = reusable ? old : read_buffer_take(reader->buffers, needed);
    memmove(fresh->data, reader->unparsed.data, reader->unparsed.length);
    reader->unparsed.data = fresh->data;
    reader->buffer = fresh;
    if (!reusable)
        read_buffer_drop(reader->buffers, old);
}

static enum read_status judge_end(const struct reader *reader, bool cut, struct error *error)
{
    const struct format *format = &reader->format;
    if (!format->recognised) {
        error_set(error, "not a capture; it is %s",
                  cut || reader->unparsed.length ? "too short" : "empty");
        return READ_FAILED;
    }
    if (format->other_link && !format->usable_link) {
        link_refuse(format->other_link_number, error);
        return READ_FAILED;
    }
    return cut || reader->unparsed.length ? READ_CUT : READ_END;
}

static enum read_status read_more(struct reader *reader, int *patience, struct error *error)
{
    make_room(reader);
    struct read_buffer *buffer = reader->buffer;
    size_t filled = (size_t)(reader->unparsed.data - buffer->data) + reader->unparsed.length;
    size_t got = 0;
    enum input_status status = input_read(reader->input, buffer->data + filled,
                                          buffer->capacity - filled, &got, patience, error);
    reader->unparsed.length += got;
    if (status == INPUT_IDLE)
        *patience = -1;
    if (status == INPUT_DATA || status == INPUT_IDLE)
        return READ_NOTHING;
    if (status == INPUT_END || status == INPUT_CUT)
        return judge_end(reader, status == INPUT_CUT, error);
    return status == INPUT_DAMAGED && reader->format.recognised ? READ_DAMAGED : READ_FAILED;
}

static enum read_status parse_or_read(struct reader *reader, struct batch *batch, int *patience,
                                      struct error *error)
{
    struct frame_room room = {batch->frames, 0, BLOCK_MAX_FRAMES};
    enum parse_status status = format_parse(&reader->format, &reader->unparsed, &room, error);
    batch->count = room.count;
    if (batch->count)
        return READ_FRAMES; /* a fault behind them is met again by the next call */
    if (status == PARSE_PAUSED)
        return read_more(reader, patience, error);
    return status == PARSE_DAMAGED ? READ_DAMAGED : READ_FAILED;
}

enum read_status reader_next(struct reader *reader, struct batch *batch, int *patience,
                             struct error *error)
{
    enum read_status status = parse_or_read(reader, batch, patience, error);
    if (status == READ_DAMAGED || status == READ_CUT)
        counter_add(reader->format.counters, COUNTER_CAPTURE_UNREAD_BYTES,
                    reader->unparsed.length + input_left(reader->input));
    return status;
}

uint64_t reader_position(const struct reader *reader)
{
    return input_offset(reader->input) - reader->unparsed.length;
}

bool reader_seek(struct reader *reader, uint64_t offset, struct error *error)
{
    reader->unparsed = slice_from(reader->unparsed, reader->unparsed.length);
    return input_seek(reader->input, offset, error);
}

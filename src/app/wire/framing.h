/*
 * Cutting a stream into lines or records. Each is read where it lies if it is whole, and is copied
 * only if it is cut. What comes out does not depend on the cuts.
 */
#pragma once

#include "sounder/proto.h"

/* bytes_add, with the memory cap counted. */
static inline bool framing_keep(struct bytes *held, struct proto_context *context,
                                struct slice more)
{
    if (bytes_add(held, context->pool, more))
        return true;
    counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
    return false;
}

static inline void framing_replace(struct bytes *held, struct proto_context *context,
                                   struct slice value)
{
    held->length = 0;
    framing_keep(held, context, value);
}

/* pool_zeroed, with the memory cap counted. */
static inline void *framing_new(struct proto_context *context, size_t size)
{
    void *block = pool_zeroed(context->pool, size);
    if (!block)
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
    return block;
}

/* A big-endian number of any width. Of more than eight bytes, the last count. */
static inline uint64_t load_be(struct slice bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

enum { LINE_PIECE = 4096 };

/* A line, or one piece of a line that is longer than LINE_PIECE. */
struct line {
    struct slice text;
    uint8_t ending; /* bytes that followed the text: 2 for CR LF, 1 for LF, 0 if the line goes on */
    bool continued; /* an earlier piece began the line */
};

/* Start it zeroed, and free `held` at the end. */
struct line_reader {
    struct bytes held;
    bool continued;
};

static inline struct line line_reader_emit(struct line_reader *reader, struct slice raw)
{
    struct line line = {raw, 0, reader->continued};
    if (raw.length && raw.data[raw.length - 1] == '\n')
        line.ending = raw.length > 1 && raw.data[raw.length - 2] == '\r' ? 2 : 1;
    line.text.length -= line.ending;
    reader->continued = !line.ending;
    reader->held.length = 0;
    return line;
}

/* False when `data` is used up. The line lasts until the next call. */
static inline bool line_next(struct line_reader *reader, struct proto_context *context,
                             struct slice *data, struct line *line)
{
    size_t room = LINE_PIECE - reader->held.length;
    struct slice raw = slice_head(*data, room);
    size_t end = slice_find_byte(raw, '\n');
    bool complete = end != SLICE_NOT_FOUND || raw.length == room;
    if (end != SLICE_NOT_FOUND)
        raw.length = end + 1;
    *data = slice_from(*data, raw.length);
    if (reader->held.length || !complete) {
        framing_keep(&reader->held, context, raw);
        raw = bytes_slice(&reader->held);
    }
    if (complete)
        *line = line_reader_emit(reader, raw);
    return complete;
}

/* The unfinished line, if there is one. What comes next begins a new line. */
static inline bool line_rest(struct line_reader *reader, struct line *line)
{
    *line = line_reader_emit(reader, bytes_slice(&reader->held));
    reader->continued = false;
    return line->text.length > 0;
}

/* The line that `bytes` end with, trimmed. Empty if they end inside one. */
static inline struct slice line_last(struct slice bytes)
{
    if (!bytes.length || bytes.data[bytes.length - 1] != '\n')
        return SLICE("");
    const uint8_t *before = memrchr(bytes.data, '\n', bytes.length - 1);
    return slice_trim(slice_from(bytes, before ? (size_t)(before - bytes.data) : 0));
}

/* The code of an SMTP or FTP reply line, or 0. */
static inline unsigned line_reply_code(struct slice text)
{
    uint64_t code;
    bool coded = text.length >= 3 && slice_to_number(slice_head(text, 3), 10, &code);
    return coded ? (unsigned)code : 0;
}

enum peek_result { PEEK_READY, PEEK_WAIT, PEEK_FAILED /* at the memory cap */ };

/* The first `length` bytes of the next record. A later call may ask for more of the same one. */
static inline enum peek_result record_peek(struct bytes *held, struct proto_context *context,
                                           struct slice *data, size_t length, struct slice *record)
{
    if (!held->length && data->length >= length) {
        *record = slice_head(*data, length);
        return PEEK_READY;
    }
    if (held->length < length) {
        struct slice more = slice_head(*data, length - held->length);
        *data = slice_from(*data, more.length);
        if (!framing_keep(held, context, more))
            return PEEK_FAILED;
    }
    *record = slice_head(bytes_slice(held), length);
    return record->length == length ? PEEK_READY : PEEK_WAIT;
}

/* Moves past the longest `length` that was peeked. */
static inline void record_consume(struct bytes *held, struct slice *data, size_t length)
{
    if (held->length)
        held->length = 0;
    else
        *data = slice_from(*data, length);
}

/* Peeks and consumes. The record lasts until `held` is next used. */
static inline enum peek_result record_take(struct bytes *held, struct proto_context *context,
                                           struct slice *data, size_t length, struct slice *record)
{
    enum peek_result result = record_peek(held, context, data, length, record);
    if (result == PEEK_READY)
        record_consume(held, data, length);
    else if (result == PEEK_FAILED)
        held->length = 0;
    return result;
}

/* Drops up to `*left` bytes from `data`, and takes them off `*left`. */
static inline void record_skip(struct slice *data, uint32_t *left)
{
    uint32_t count = (uint32_t)MIN_OF(*left, data->length);
    *data = slice_from(*data, count);
    *left -= count;
}

static inline bool probe_has_port(const struct probe_input *input, uint16_t port)
{
    return input->source_port == port || input->destination_port == port;
}

/* A protocol's `logs_sender`, if each of its messages is logged by itself. */
static inline bool proto_always_logs_sender(const struct proto_config *config)
{
    (void)config;
    return true;
}

/* A probe's answer for bytes that only `sender` sends. */
static inline enum probe_result probe_sent_by(const struct probe_input *input,
                                              enum direction sender)
{
    if (!input->midstream && input->direction != sender)
        return PROBE_NO;
    return sender == TO_SERVER ? PROBE_CLIENT : PROBE_SERVER;
}

/* Whether `sender` began with one of `words`, which are in lower case. */
static inline enum probe_result probe_words(const struct probe_input *input, enum direction sender,
                                            const char *const *words, size_t count)
{
    for (size_t i = 0; i < count && input->data.length; i++) {
        if (ascii_lower(input->data.data[0]) != (uint8_t)words[i][0])
            continue;
        struct slice word = slice_of_string(words[i]);
        if (slice_starts_with_nocase(input->data, word))
            return probe_sent_by(input, sender);
        if (slice_starts_with_nocase(word, input->data))
            return PROBE_MORE;
    }
    return PROBE_NO;
}

/* `found` if `data` begins with one of `starts`, in the same case. */
static inline enum probe_result probe_starts(struct slice data, const char *const *starts,
                                             size_t count, enum probe_result found)
{
    for (size_t i = 0; i < count; i++) {
        if (data.data[0] != (uint8_t)starts[i][0])
            continue;
        struct slice start = slice_of_string(starts[i]);
        if (slice_starts_with(data, start))
            return found;
        if (slice_starts_with(start, data))
            return PROBE_MORE;
    }
    return PROBE_NO;
}

/*
 * For a parser that has lost its place: moves `data` to the first byte at which `begins` sees a
 * message, wherever the bytes are cut, and counts those before it as `lost`. False if none does
 * yet. `held` is empty after a find.
 */
static inline bool framing_find(struct bytes *held, struct proto_context *context,
                                struct slice *data, enum probe_result (*begins)(struct slice),
                                enum counter lost)
{
    if (held->length && framing_keep(held, context, *data))
        *data = arena_slice(context->scratch, bytes_slice(held));
    held->length = 0;
    size_t length = data->length;
    enum probe_result result = PROBE_NO;
    while (data->length && (result = begins(*data)) == PROBE_NO)
        *data = slice_from(*data, 1);
    counter_add(context->counters, lost, length - data->length);
    if (result == PROBE_MORE) {
        framing_keep(held, context, *data);
        *data = slice_from(*data, data->length);
    }
    return result > PROBE_MORE;
}

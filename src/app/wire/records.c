#include "records.h"

#include "sounder/packet.h"

/* The search goes on from the second byte of what seemed to be a record. */
static void lose_place(struct record_stream *stream, const struct record_format *format,
                       struct proto_context *context, struct slice *data)
{
    if (stream->held.length)
        bytes_drop_front(&stream->held, 1);
    else
        *data = slice_from(*data, 1);
    counter_bump(context->counters, format->lost_bytes);
    stream->extent = (struct record_extent){0};
    stream->lost = true;
}

/* Goes past what is skipped or lost. False if no record begins in `data`. */
static bool reach_record(struct record_stream *stream, const struct record_format *format,
                         struct proto_context *context, struct slice *data)
{
    size_t skipped = (size_t)MIN_OF(stream->to_skip, data->length);
    *data = slice_from(*data, skipped);
    stream->to_skip -= skipped;
    stream->lost = stream->lost &&
                   !framing_find(&stream->held, context, data, format->begins, format->lost_bytes);
    return !stream->lost;
}

bool records_next(struct record_stream *stream, const struct record_format *format, void *state,
                  struct proto_context *context, struct slice *data, struct slice *record)
{
    while (reach_record(stream, format, context, data)) {
        size_t needed = stream->extent.needed ? stream->extent.needed : format->shortest;
        enum peek_result result = record_peek(&stream->held, context, data, needed, record);
        if (result == PEEK_WAIT)
            break;
        if (result == PEEK_FAILED) {
            stream->held.length = 0;
            stream->extent = (struct record_extent){0};
            stream->lost = true;
            continue;
        }
        if (!stream->extent.whole)
            stream->extent = format->measure(state, context, *record);
        if (!stream->extent.needed) {
            lose_place(stream, format, context, data);
        } else if (stream->extent.needed <= record->length) {
            stream->to_skip = stream->extent.whole - record->length;
            stream->extent = (struct record_extent){0};
            record_consume(&stream->held, data, record->length);
            return true;
        }
    }
    if (!stream->held.length)
        bytes_free(&stream->held, context->pool);
    return false;
}

bool records_parse(struct record_stream *stream, const struct record_format *format, void *state,
                   struct proto_context *context, struct slice data)
{
    struct slice given = data, record;
    while (!context->switched && records_next(stream, format, state, context, &data, &record)) {
        format->read(state, context, record, record.length + stream->to_skip);
        context->boundary = true;
    }
    if (context->switched) {
        context->unread = records_unread(given, data);
        return true;
    }
    if (context->key->protocol == IP_TCP || (!stream->held.length && !stream->lost))
        return true;
    counter_add(context->counters, format->lost_bytes, stream->held.length);
    *stream = (struct record_stream){.held = {stream->held.data, 0, stream->held.capacity}};
    return false;
}

void records_gap(struct record_stream *stream, const struct record_format *format,
                 struct proto_context *context, uint64_t length)
{
    uint64_t whole = stream->extent.whole;
    uint64_t left = whole ? whole - stream->held.length : stream->to_skip;
    stream->lost = length > left;
    stream->to_skip = stream->lost ? 0 : left - length;
    counter_add(context->counters, format->lost_bytes,
                stream->held.length + (whole ? stream->to_skip : 0));
    stream->extent = (struct record_extent){0};
    stream->held.length = 0;
}

void records_free(struct record_stream streams[2], struct pool *pool)
{
    bytes_free(&streams[TO_SERVER].held, pool);
    bytes_free(&streams[TO_CLIENT].held, pool);
}

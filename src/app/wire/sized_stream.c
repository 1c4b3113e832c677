#include "sized_stream.h"

/* Up to LONGEST_HEAD, a `wanted` may be a step towards the size and not the size. */
enum { SHORTEST_HEAD = 2, LONGEST_HEAD = 8 };

/* Goes past what is skipped or lost. False if that is all of `data`. */
static bool reach_record(struct sized_stream *stream, struct proto_context *context,
                         const struct sized_format *format, struct slice *data)
{
    counter_add(context->counters, format->lost_bytes, MIN_OF(stream->to_skip, data->length));
    record_skip(data, &stream->to_skip);
    if (data->length && stream->lost)
        stream->lost =
            !framing_find(&stream->held, context, data, format->begins, format->lost_bytes);
    return data->length > 0;
}

bool sized_stream_next(struct sized_stream *stream, struct proto_context *context,
                       const struct sized_format *format, struct slice *data, struct slice *record)
{
    while (reach_record(stream, context, format, data)) {
        stream->wanted = MAX_OF(stream->wanted, SHORTEST_HEAD);
        enum peek_result result = record_peek(&stream->held, context, data, stream->wanted, record);
        if (result == PEEK_WAIT)
            return false;
        uint64_t size = result == PEEK_READY ? format->measure(*record) : 0;
        if (size > stream->wanted && size <= format->longest) {
            stream->wanted = (uint32_t)size;
            continue;
        }
        stream->wanted = 0;
        if (result == PEEK_FAILED) {
            stream->held.length = 0;
            stream->lost = true;
            continue;
        }
        record_consume(&stream->held, data, record->length);
        if (size == record->length)
            return true;
        counter_add(context->counters, format->lost_bytes, record->length);
        proto_anomaly(context, format->malformed);
        /* Skipping a size that is not believable would hide what follows. */
        stream->lost = true;
    }
    if (!stream->held.length)
        bytes_free(&stream->held, context->pool);
    return false;
}

void sized_stream_gap(struct sized_stream *stream, struct proto_context *context,
                      const struct sized_format *format, uint64_t length)
{
    uint32_t left =
        stream->wanted > LONGEST_HEAD ? stream->wanted - stream->held.length : stream->to_skip;
    counter_add(context->counters, format->lost_bytes, stream->held.length);
    stream->lost = length > left;
    stream->to_skip = stream->lost ? 0 : left - (uint32_t)length;
    stream->wanted = stream->held.length = 0;
}

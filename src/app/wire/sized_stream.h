/* A stream of records whose heads tell their sizes, read across cuts, gaps and damage. */
#pragma once

#include "framing.h"

struct sized_format {
    /*
     * Given at least a record's first two bytes: its size, or how many bytes it takes to know more.
     * Never less than head.length, except 0 for what is no record.
     */
    uint64_t (*measure)(struct slice head);
    /* A stricter test, which finds the next record once the place is lost. */
    enum probe_result (*begins)(struct slice data);
    uint32_t longest;
    enum counter malformed, lost_bytes;
};

/* Start it zeroed, or `lost`, and free `held` at the end. */
struct sized_stream {
    struct bytes held;
    uint32_t wanted; /* what `measure` last said; 0 between records */
    uint32_t to_skip;
    bool lost;
};

/* False when `data` is used up. The record lasts until the next call. */
bool sized_stream_next(struct sized_stream *stream, struct proto_context *context,
                       const struct sized_format *format, struct slice *data, struct slice *record);
void sized_stream_gap(struct sized_stream *stream, struct proto_context *context,
                      const struct sized_format *format, uint64_t length);

static inline bool sized_stream_is_between_records(const struct sized_stream *stream)
{
    return !stream->wanted && !stream->to_skip && !stream->lost;
}

/*
 * A stream of records that state their own lengths. It is followed over cuts and gaps, and where
 * the place is lost, the next record is searched for.
 */
#pragma once

#include "framing.h"

/* What a record's first bytes say of it. All zeros if they are not a record's. */
struct record_extent {
    size_t needed;  /* the bytes to look at; the record is read once that many are there */
    uint64_t whole; /* its length, or 0 while the header is incomplete */
};

struct record_format {
    size_t shortest; /* the first call of `measure` gets this many bytes */
    struct record_extent (*measure)(void *state, struct proto_context *context, struct slice head);
    /* For records_parse. `record` is the part that `measure` needed. */
    void (*read)(void *state, struct proto_context *context, struct slice record, uint64_t whole);
    /* Whether a record begins here. Random bytes must not pass. */
    enum probe_result (*begins)(struct slice data);
    enum counter lost_bytes;
};

/* Start it zeroed, or `lost`. */
struct record_stream {
    struct bytes held;
    struct record_extent extent;
    uint64_t to_skip;
    bool lost;
};

/* False when `data` is used up. The record lasts until the next call. */
bool records_next(struct record_stream *stream, const struct record_format *format, void *state,
                  struct proto_context *context, struct slice *data, struct slice *record);
/*
 * Gives each record to `read`, and ends a sweep of raw rules after it.
 * False if `data` is a datagram that ends inside a record, which is then dropped.
 */
bool records_parse(struct record_stream *stream, const struct record_format *format, void *state,
                   struct proto_context *context, struct slice data);
void records_gap(struct record_stream *stream, const struct record_format *format,
                 struct proto_context *context, uint64_t length);
/* Frees both directions' streams. */
void records_free(struct record_stream streams[2], struct pool *pool);

static inline bool records_are_between(const struct record_stream *stream)
{
    return !stream->held.length && !stream->to_skip && !stream->lost;
}

/* The end of `given` that `rest` stands for. After a search, `rest` may be a copy. */
static inline struct slice records_unread(struct slice given, struct slice rest)
{
    return slice_from(given, given.length - MIN_OF(rest.length, given.length));
}

/* A record that is read whole. A length of 0, or over `longest`, raises `malformed`. */
static inline struct record_extent record_of_length(struct proto_context *context, uint64_t length,
                                                    uint64_t longest, enum counter malformed)
{
    if (length && length <= longest)
        return (struct record_extent){length, length};
    /* Skipping a length that is not believable would hide what follows. */
    proto_anomaly(context, malformed);
    return (struct record_extent){0};
}

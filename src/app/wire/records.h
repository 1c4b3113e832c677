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
    /* `record` is the part that `measure` needed. */
    void (*read)(void *state, struct proto_context *context, struct slice record, uint64_t whole);
    /* Whether a record begins here. Random bytes must not pass. */
    enum probe_result (*begins)(struct slice data);
    enum counter lost_bytes;
};

/* Start it zeroed. */
struct record_stream {
    struct bytes held;
    struct record_extent extent;
    uint64_t to_skip;
    bool lost;
};

/* False if `data` is a datagram that ends inside a record, which is then dropped. */
bool records_parse(struct record_stream *stream, const struct record_format *format, void *state,
                   struct proto_context *context, struct slice data);
void records_gap(struct record_stream *stream, const struct record_format *format,
                 struct proto_context *context, uint64_t length);
/* Frees both directions' streams. */
void records_free(struct record_stream streams[2], struct pool *pool);

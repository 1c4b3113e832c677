/* Turns the header blocks of one direction of an HTTP/2 connection into heads. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "head.h"
#include "library_memory.h"

enum {
    HPACK_MAX_TABLE = 1 << 20,
    HPACK_MAX_SIZE_UPDATES = 16, /* of one block that rules see; HPACK allows two */
    /* Past HEAD_MAX_BYTES, a direction's headers may be so many times as long as their blocks. */
    HPACK_MAX_RATIO = 256,
};

/* Start it zeroed. It must not move. */
struct hpack {
    nghttp2_hd_inflater *inflater;
    struct library_memory memory;
    nghttp2_mem allocator;
    uint64_t taken, made;
    bool after_gap; /* the sender's table may have entries that were not seen */
    bool needs_stand_ins;
};

/* The head belongs to context->direction. With an `earlier` one, the block holds its trailers. NULL
 * if it has no headers, or at the memory cap. */
struct head *hpack_read(struct hpack *hpack, struct proto_context *context, struct slice block,
                        const struct head *earlier);
/* Header blocks may have been missed. */
void hpack_gap(struct hpack *hpack, struct pool *pool);
void hpack_free(struct hpack *hpack, struct pool *pool);

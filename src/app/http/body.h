/*
 * A message's body, without its framing: undoes its encodings and hands it to a file. Compressed
 * bytes are gathered and inflated in batches. That is faster than by the segment, and most bodies
 * fit in one batch, so they borrow the pool's one warm inflate state for a single call.
 */
#pragma once

#include "transaction.h"

enum {
    BODY_MAX_ENCODINGS = 3,
    BODY_BATCH = 24 << 10,
    /* Decoding stops once it has made more than the first, and so many times its input. */
    BODY_BOMB_BYTES = 256 << 10,
    BODY_BOMB_RATIO = 1100,
    BODY_MAX_DNS = UINT16_MAX,
};

/* Start it zeroed. It opens at its first byte, and is zeroed again when it ends. */
struct body {
    struct transaction *transaction; /* NULL unless open */
    struct file *file;
    struct multipart *multipart;
    struct decoding *decoding;
    uint64_t multipart_room;
    uint64_t keep_room; /* in the transaction's `kept` */
    uint8_t direction;
};

/* Opens it, if no byte has. */
void body_begin(struct body *body, struct proto_context *context, struct transaction *transaction);
/* `remaining` is how many bytes are known to follow. */
void body_add(struct body *body, struct proto_context *context, struct transaction *transaction,
              struct slice data, uint64_t remaining);
/* Adds the last bytes, and ends the body. */
void body_end_with(struct body *body, struct proto_context *context,
                   struct transaction *transaction, struct slice data);
void body_gap(struct body *body, struct proto_context *context, struct transaction *transaction,
              uint64_t length);
void body_end(struct body *body, struct proto_context *context, bool whole);
void body_free(struct body *body, struct pool *pool);

/* The state of an HTTP/1 connection, and the steps by which its bytes are read. */
#pragma once

#include "body.h"
#include "pipeline.h"

enum phase {
    BETWEEN_MESSAGES,
    IN_HEAD,
    IN_BODY, /* of a known length */
    IN_LAST_BODY,
    IN_CHUNK_SIZE,
    IN_CHUNK,
    IN_TRAILERS,
    IN_STRAY_BYTES, /* each line may begin a message; until then they are body */
    LOST,           /* the same, but they are body only of a response whose head was lost */
    IN_TUNNEL,
};

struct side {
    struct transaction *transaction; /* whose message is being read, or NULL */
    struct body body;
    struct bytes pending; /* a head, a size line or a first line's start that is cut */
    uint64_t remaining;   /* of the body or the chunk */
    uint64_t lost;        /* a gap in the body that no byte has followed yet */
    uint32_t line_start;  /* in `pending` */
    uint8_t phase;
};

struct http1 {
    struct side sides[2];
    struct pipeline pipeline;
    uint8_t finished; /* directions */
};

/* One call's view. */
struct reader {
    struct http1 *http;
    struct proto_context *context;
    struct side *side;
    struct slice data; /* still to read */
};

static inline struct reader reader_of(struct http1 *http, struct proto_context *context,
                                      struct slice data)
{
    return (struct reader){http, context, &http->sides[context->direction], data};
}

static inline struct slice reader_take(struct reader *reader, uint64_t most)
{
    struct slice taken = slice_head(reader->data, most);
    reader->data = slice_from(reader->data, taken.length);
    return taken;
}

/* With its end, if that is in the data. */
static inline struct slice reader_take_line(struct reader *reader)
{
    return reader_take(reader,
                       slice_head(reader->data, slice_find_byte(reader->data, '\n')).length + 1);
}

static inline bool ends_line(struct slice bytes)
{
    return bytes.length && bytes.data[bytes.length - 1] == '\n';
}

static inline bool reader_hold(struct reader *reader, struct slice bytes)
{
    return framing_keep(&reader->side->pending, reader->context, bytes);
}

static inline void reader_enter(struct reader *reader, enum phase phase)
{
    if (reader->side->pending.data)
        bytes_free(&reader->side->pending, reader->context->pool);
    reader->side->line_start = 0;
    reader->side->phase = (uint8_t)phase;
}

/* The message ends after `last`, which is body. */
void http1_complete_message(struct reader *reader, struct slice last);
/* In a body of known length, or in a chunk. */
void http1_read_body(struct reader *reader);
void http1_read_chunk_size(struct reader *reader);

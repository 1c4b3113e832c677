/*
 * TCP reassembly, for one direction. In-order bytes are appended to a page that also holds the
 * look-back, so rules and parsers see one contiguous window. The page keeps older bytes too, until
 * its owner lets them go, for matches that are longer than that. Bytes that arrive early wait in a
 * sorted tree. Positions are 64-bit offsets from the stream's start, so nothing above this module
 * knows that sequence numbers wrap. One thread at a time, except for page references.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/host_policy.h"
#include "sounder/pool.h"

enum {
    STREAM_LOOKBACK = 2560,    /* bytes kept before each new segment */
    STREAM_SHORT_MATCH = 2048, /* the longest match that the look-back is sure to hold */
    STREAM_CHUNK = 2560,       /* a chunk ends with the first segment that takes it to this size */
};

/* A page's bytes stay as they are while anyone else holds a reference to it. */
struct stream_page;

void stream_page_hold(struct stream_page *page);
void stream_page_release(struct stream_page *page, struct pool *pool);

struct stream_window {
    struct slice bytes;
    struct stream_page *page;
    uint64_t start; /* the offset of bytes.data[0] */
    uint32_t chunk; /* where in `bytes` the current chunk begins */
    uint32_t fresh; /* where the bytes begin that have not been scanned */
    union {
        uint32_t lookback;       /* in a sweep: what every long rule may see before the chunk */
        uint32_t message_length; /* with a message: how many of the page's last bytes are its own */
    };
    bool continues; /* the chunk began because the last one was full, not with a message */
};

/* A segment that has its place in a page, and has not been copied there. */
struct stream_debt {
    struct stream *stream; /* NULL unless it is that stream's newest */
    struct slice bytes;
    size_t owed;      /* with the earlier ones */
    uint16_t earlier; /* as stream.debt */
};

struct stream_context {
    struct pool *pool;
    struct counters *counters;
    bool pages_are_shared; /* so use large ones, since each is replaced and not reused */
    ARRAY_OF(struct stream_debt) debts;
};

/* Start it zeroed, with `base` set. */
struct stream {
    struct stream_page *page;
    uint64_t next;        /* the offset of the first byte that is not in order yet */
    uint64_t chunk_start; /* at most STREAM_CHUNK before `next` */
    uint64_t kept_from;   /* the page keeps the bytes from here on, besides the look-back */
    uint32_t length;      /* bytes in the page; the last is at next - 1 */
    uint32_t base;        /* the sequence number of offset 0 */
    struct stream_backlog *backlog;
    uint32_t burst_page; /* the size of page that the last burst needed */
    bool chunk_continues;
    uint16_t debt; /* one more than the index of its newest, or 0 */
};

/* The offset nearest to `next` with this sequence number. Negative if it precedes the stream. */
static inline int64_t stream_offset(const struct stream *stream, uint32_t sequence)
{
    return (int64_t)stream->next + (int32_t)(sequence - stream->base - (uint32_t)stream->next);
}

/* Adds bytes at `next`. At the memory cap it skips them and returns false. */
bool stream_append(struct stream *stream, struct stream_context *context, struct slice data);
/*
 * The same for bytes that may never be read, since a device has scanned them. They are owed to the
 * page, and have to stay where they are. The stream is paid before its bytes are read, before it is
 * freed, and before it meets another context.
 */
bool stream_append_owed(struct stream *stream, struct stream_context *context, struct slice data);
/* For a stream with a debt. It copies only the bytes that a window can still hold. */
void stream_pay(struct stream *stream, struct stream_context *context);
void streams_pay_all(struct stream_context *context);
/* The segment before the newest if that is owed too, where it lies; or else nothing. */
struct slice stream_owed_before(const struct stream *stream, const struct stream_context *context);
/* Starts loading what appending `length` bytes will touch. */
void stream_prefetch(const struct stream *stream, size_t length);
/* The last `fresh` bytes and the look-back before them. */
struct stream_window stream_window(const struct stream *stream, size_t fresh);
/* All the bytes that are kept, up to `end`. None of them is fresh. */
struct stream_window stream_kept(const struct stream *stream, uint64_t end);
/* Lets the bytes before `offset` go, but for the look-back. */
void stream_forget_before(struct stream *stream, struct stream_context *context, uint64_t offset);
/* Gives back the room for more bytes, for a stream that has fallen quiet. */
void stream_shrink(struct stream *stream, struct pool *pool);
/* The next bytes begin a message, and so a chunk. */
static inline void stream_end_chunk(struct stream *stream)
{
    stream->chunk_start = stream->next;
    stream->chunk_continues = false;
}

/* Moves `next` forward over bytes that will never come, and forgets the look-back. */
void stream_skip_to(struct stream *stream, struct pool *pool, uint64_t offset);

enum stream_repeat { REPEAT_SAME, REPEAT_DIFFERENT, REPEAT_FORGOTTEN };

/* Compares bytes that end at or before `next` with what the stream had there. */
enum stream_repeat stream_compare(const struct stream *stream, uint64_t offset, struct slice data);

struct early_segment {
    uint64_t offset; /* at or after `next` */
    int64_t sent_at; /* where the segment began before it was trimmed */
    struct slice data;
    bool pushed;
    bool suspect; /* the receiver may ignore it, so it loses every overlap */
};

enum stream_hold { HOLD_KEPT, HOLD_CONFLICT, HOLD_NO_MEMORY };

enum stream_hold stream_hold(struct stream *stream, struct stream_context *context,
                             const struct early_segment *segment, enum overlap_policy policy);
/* The first segment that waits. Its bytes live until stream_drop_held. */
bool stream_first_held(const struct stream *stream, struct early_segment *segment);
/*
 * Copies the waiting bytes from `from` to `to` that adjoin the one at `offset`, which waits too.
 * Gives their number, and sets *end to the offset after them.
 */
size_t stream_copy_held(struct stream *stream, uint64_t from, uint64_t offset, uint64_t to,
                        uint8_t *copy, uint64_t *end);
void stream_drop_held(struct stream *stream, struct pool *pool);
/* With those that an overlap has cut off, since they still take memory. */
size_t stream_held_bytes(const struct stream *stream);
size_t stream_held_segments(const struct stream *stream);

/* Gives back all memory. The offsets stay. */
void stream_release(struct stream *stream, struct pool *pool);

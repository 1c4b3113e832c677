/* The state of an HTTP/2 connection, its streams, and the parser that DNS over HTTP/2 shares. */
#pragma once

#include "body.h"
#include "hpack.h"
#include "http2_frame.h"

/* Of a frame that is neither data nor headers, so much of the payload is kept: 16 settings. */
enum { HTTP2_KEPT_PAYLOAD = 16 * HTTP2_SETTING_LENGTH };

struct http2_stream {
    struct transaction transaction; /* first, so that its `next` leads to the next stream */
    struct body bodies[2];
    struct bytes dns; /* its latest DNS message */
};

struct http2_side {
    struct hpack hpack;
    struct bytes
        block; /* of headers, over one frame or several; if `lost`, what may begin a frame */
    uint32_t block_stream, block_frames;
    bool in_block, block_ends_stream, block_is_promise;
    bool started, lost;
    uint8_t frames_in_doubt;
    /* A frame is its prefix, which is gathered, then content, then padding. */
    uint32_t content, padding; /* bytes still to come */
    uint8_t prefix_length, prefix_needed;
    uint8_t prefix[HTTP2_FRAME_HEADER + HTTP2_KEPT_PAYLOAD];
};

struct http2 {
    struct http2_side sides[2];
    struct transaction *streams; /* the latest used first */
    uint64_t next_id;
    uint32_t stream_count;
    uint32_t last_asked; /* the highest stream that a request has opened */
    uint8_t finished;    /* directions */
};

struct http2_stream *http2_find_stream(struct http2 *http, uint32_t id);
/* NULL for stream 0, and at the memory cap. */
struct http2_stream *http2_need_stream(struct http2 *http, struct proto_context *context,
                                       uint32_t id);
void http2_end_direction(struct http2 *http, struct proto_context *context, uint32_t id);
/* These log and free. */
void http2_retire_stream(struct http2 *http, struct proto_context *context, uint32_t id);
void http2_retire_all(struct http2 *http, struct proto_context *context);
void http2_free_streams(struct http2 *http, struct pool *pool);
/* A frame of stream 0 is a transaction of its own. */
void http2_deliver_control(struct http2 *http, struct proto_context *context, struct slice frame);
/* Opens stream 1 with the HTTP/1 head that asked for the upgrade. */
void http2_take_upgrade(struct http2 *http, struct proto_context *context, struct slice request);

void *http2_open(struct proto_context *context);
void http2_parse(void *state, struct proto_context *context, struct slice data);
void http2_gap(void *state, struct proto_context *context, uint64_t length);
void http2_finish(void *state, struct proto_context *context);
void http2_close(void *state, struct pool *pool);

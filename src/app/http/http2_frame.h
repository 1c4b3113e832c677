/* The layout of an HTTP/2 frame, for its parser and for the keywords that read BUFFER_HTTP2_FRAME.
 */
#pragma once

#include "sounder/slice.h"

enum { HTTP2_TYPE_AT = 3, HTTP2_FLAGS_AT = 4, HTTP2_STREAM_AT = 5, HTTP2_FRAME_HEADER = 9 };

enum http2_frame_type {
    HTTP2_DATA,
    HTTP2_HEADERS,
    HTTP2_PRIORITY,
    HTTP2_RST_STREAM,
    HTTP2_SETTINGS,
    HTTP2_PUSH_PROMISE,
    HTTP2_PING,
    HTTP2_GOAWAY,
    HTTP2_WINDOW_UPDATE,
    HTTP2_CONTINUATION,
};

enum http2_frame_flag {
    HTTP2_END_STREAM = 1 << 0,
    HTTP2_END_HEADERS = 1 << 2,
    HTTP2_PADDED = 1 << 3,
    HTTP2_HAS_PRIORITY = 1 << 5,
};

enum { HTTP2_PRIORITY_LENGTH = 5, HTTP2_SETTING_LENGTH = 6, HTTP2_31_BITS = 0x7fffffff };

/* As rules spell them, apart by spaces. Errors are numbered from 0, and settings from 1. */
#define HTTP2_ERROR_NAMES                                                                          \
    "NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED "    \
    "FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM "    \
    "INADEQUATE_SECURITY HTTP_1_1_REQUIRED"
#define HTTP2_SETTING_NAMES                                                                        \
    "SETTINGS_HEADER_TABLE_SIZE SETTINGS_ENABLE_PUSH SETTINGS_MAX_CONCURRENT_STREAMS "             \
    "SETTINGS_INITIAL_WINDOW_SIZE SETTINGS_MAX_FRAME_SIZE SETTINGS_MAX_HEADER_LIST_SIZE"

/* What a side's frames have said of a stream, in one number: the error's code is its low half. */
#define HTTP2_FACT_ERROR (UINT64_C(1) << 32)
#define HTTP2_FACT_WEIGHT (UINT64_C(1) << 33)
enum { HTTP2_FACT_WEIGHT_AT = 40 };

/* These take a frame's header and the start of its payload. */

static inline bool http2_frame_error(struct slice frame, uint32_t *code)
{
    uint8_t type = frame.data[HTTP2_TYPE_AT];
    struct slice rest =
        slice_from(frame, HTTP2_FRAME_HEADER + (type == HTTP2_GOAWAY ? sizeof *code : 0));
    return (type == HTTP2_RST_STREAM || type == HTTP2_GOAWAY) && cursor_be32(&rest, code);
}

static inline bool http2_frame_weight(struct slice frame, uint8_t *weight)
{
    uint8_t type = frame.data[HTTP2_TYPE_AT], flags = frame.data[HTTP2_FLAGS_AT];
    bool in_headers = type == HTTP2_HEADERS && (flags & HTTP2_HAS_PRIORITY);
    size_t padded = in_headers && (flags & HTTP2_PADDED);
    struct slice rest = slice_from(frame, HTTP2_FRAME_HEADER + HTTP2_PRIORITY_LENGTH - 1 + padded);
    return (in_headers || type == HTTP2_PRIORITY) && cursor_u8(&rest, weight);
}

/* The first error and the first weight stay. */
static inline uint64_t http2_add_facts(uint64_t facts, struct slice frame)
{
    uint32_t code = 0;
    uint8_t weight = 0;
    if (!(facts & HTTP2_FACT_ERROR) && http2_frame_error(frame, &code))
        facts |= HTTP2_FACT_ERROR | code;
    if (!(facts & HTTP2_FACT_WEIGHT) && http2_frame_weight(frame, &weight))
        facts |= HTTP2_FACT_WEIGHT | (uint64_t)weight << HTTP2_FACT_WEIGHT_AT;
    return facts;
}

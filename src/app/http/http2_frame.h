/* The layout of an HTTP/2 frame, for its parser and for the keywords that read BUFFER_HTTP2_FRAME.
 */
#pragma once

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

#include "http2_search.h"

#include "http/http2_frame.h"

enum { USUAL_LENGTH = 16 << 10, USUAL_STREAMS = 1 << 24, ACKNOWLEDGES = 1 };

static uint32_t length_of(const uint8_t *header)
{
    return load_be32(header) >> 8;
}

bool http2_header_is_usual(const uint8_t *header)
{
    enum { BLOCK_FLAGS = HTTP2_END_HEADERS | HTTP2_PADDED };
    static const struct form {
        uint8_t flags;
        uint8_t length; /* 0 for any */
        bool on_stream, on_connection;
    } forms[] = {
        [HTTP2_DATA] = {HTTP2_END_STREAM | HTTP2_PADDED, 0, true, false},
        [HTTP2_HEADERS] = {HTTP2_END_STREAM | BLOCK_FLAGS | HTTP2_HAS_PRIORITY, 0, true, false},
        [HTTP2_PRIORITY] = {0, HTTP2_PRIORITY_LENGTH, true, false},
        [HTTP2_RST_STREAM] = {0, 4, true, false},
        [HTTP2_SETTINGS] = {ACKNOWLEDGES, 0, false, true},
        [HTTP2_PUSH_PROMISE] = {BLOCK_FLAGS, 0, true, false},
        [HTTP2_PING] = {ACKNOWLEDGES, 8, false, true},
        [HTTP2_GOAWAY] = {0, 0, false, true},
        [HTTP2_WINDOW_UPDATE] = {0, 4, true, true},
        [HTTP2_CONTINUATION] = {HTTP2_END_HEADERS, 0, true, false},
    };
    uint32_t length = length_of(header), stream = load_be32(header + HTTP2_STREAM_AT);
    if (length > USUAL_LENGTH || stream >= USUAL_STREAMS ||
        header[HTTP2_TYPE_AT] >= COUNT_OF(forms))
        return false;
    const struct form *form = &forms[header[HTTP2_TYPE_AT]];
    return !(header[HTTP2_FLAGS_AT] & ~form->flags) && (!form->length || length == form->length) &&
           (stream ? form->on_stream : form->on_connection);
}

enum probe_result http2_frame_begins(struct slice data)
{
    const uint8_t *header = data.data;
    if (header[0])
        return PROBE_NO;
    if (data.length < HTTP2_FRAME_HEADER)
        return PROBE_MORE;
    bool clients_stream = header[HTTP2_FRAME_HEADER - 1] & 1;
    if (header[HTTP2_TYPE_AT] > HTTP2_HEADERS || !clients_stream || !length_of(header) ||
        !http2_header_is_usual(header))
        return PROBE_NO;
    size_t end = HTTP2_FRAME_HEADER + (size_t)length_of(header);
    if (end + HTTP2_FRAME_HEADER <= data.length)
        return http2_header_is_usual(header + end) ? PROBE_EITHER : PROBE_NO;
    /* The header of DATA is mostly zeros, as much else is. */
    bool marked =
        header[HTTP2_TYPE_AT] == HTTP2_HEADERS && header[HTTP2_FLAGS_AT] & HTTP2_END_HEADERS;
    return marked || end == data.length || length_of(header) == USUAL_LENGTH ? PROBE_EITHER
                                                                             : PROBE_NO;
}

/* By the entries of HPACK's static table that a block begins with (RFC 7541, appendix A). */
static enum probe_result sender_of(struct slice block)
{
    enum { GET = 0x82, HTTPS = 0x87, STATUS_200 = 0x88, STATUS_500 = 0x8e, AUTHORITY = 0x41 };
    enum { FIRST_DYNAMIC = 0xbe };
    for (size_t i = 0; i < block.length; i++) {
        uint8_t byte = block.data[i];
        if (byte == AUTHORITY || (byte >= GET && byte <= HTTPS))
            return PROBE_CLIENT;
        if (byte < FIRST_DYNAMIC)
            return byte >= STATUS_200 && byte <= STATUS_500 ? PROBE_SERVER : PROBE_NO;
    }
    return PROBE_MORE;
}

/* Only a header block tells the sender, so other frames are passed over. */
enum probe_result http2_search(const struct probe_input *input)
{
    struct slice data = slice_head(input->data, PROBE_MAX_BYTES);
    while (data.length >= HTTP2_FRAME_HEADER && http2_header_is_usual(data.data)) {
        if (data.data[HTTP2_TYPE_AT] == HTTP2_HEADERS) {
            uint8_t flags = data.data[HTTP2_FLAGS_AT];
            size_t block = HTTP2_FRAME_HEADER + (flags & HTTP2_PADDED ? 1U : 0U) +
                           (flags & HTTP2_HAS_PRIORITY ? HTTP2_PRIORITY_LENGTH : 0U);
            return http2_frame_begins(data) == PROBE_NO ? PROBE_NO
                                                        : sender_of(slice_from(data, block));
        }
        data = slice_from(data, HTTP2_FRAME_HEADER + (size_t)length_of(data.data));
    }
    return data.length && data.length < HTTP2_FRAME_HEADER && !data.data[0] ? PROBE_MORE : PROBE_NO;
}

#include "http/http2_frame.h"

#include <isa-l/igzip_lib.h>

#include "numbers/http.h"
#include "wire.h"

/* :method GET, :path /a, and :authority H:1, which enters the table. */
#define REQUEST "\x82\x04\x02/a\x41\x03H:1"
#define STATUS_200 "\x88"

static void send_frame(struct wire *wire, enum direction direction, enum http2_frame_type type,
                       unsigned flags, unsigned stream, struct slice payload)
{
    uint8_t header[HTTP2_FRAME_HEADER] = {0,
                                          (uint8_t)(payload.length >> 8),
                                          (uint8_t)payload.length,
                                          (uint8_t)type,
                                          (uint8_t)flags,
                                          0,
                                          0,
                                          (uint8_t)(stream >> 8),
                                          (uint8_t)stream};
    wire_send(wire, direction, slice_of(header, sizeof header));
    wire_send(wire, direction, payload);
}

static struct wire *connect_to(buffer_set shown, size_t cut)
{
    struct wire *wire = wire_open(APP_HTTP2, shown, cut);
    SEND(wire, TO_SERVER, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    send_frame(wire, TO_SERVER, HTTP2_SETTINGS, 0, 0, SLICE(""));
    return wire;
}

TEST(headers_fill_the_buffers_of_http1)
{
    struct wire *wire = connect_to(ONLY(HTTP_HOST) | ONLY(HTTP_REQUEST_LINE) | ONLY(HTTP_HEADER) |
                                       ONLY(HTTP_COOKIE),
                                   SIZE_MAX);
    send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_END_HEADERS, 1,
               SLICE(REQUEST "\x0f\x11\x01x\x0f\x11\x01y"));
    assert_record(wire, "[h][GET /a HTTP/2\r\n]"
                        "[:method: GET\r\n:path: /a\r\n:authority: H:1\r\n][x, y]");
    wire_close(wire);
}

TEST(a_block_spans_frames_and_uses_the_table)
{
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = connect_to(ONLY(HTTP_URI) | ONLY(HTTP_HOST), cut);
        send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_PADDED | HTTP2_HAS_PRIORITY, 1,
                   SLICE("\x02PRIOR\x82\x04\x02/pp"));
        send_frame(wire, TO_SERVER, HTTP2_CONTINUATION, HTTP2_END_HEADERS, 1, SLICE("a\x41\x01H"));
        send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_END_HEADERS, 3, SLICE("\x84\xbe"));
        assert_record(wire, "[/a][h][/][h]");
        assert_count(wire, HTTP2_INVALID_FRAME_DATA, 0);
        wire_close(wire);
    }
}

TEST(interleaved_bodies_are_kept_apart_and_inflated)
{
    struct text body = {0};
    add_compressed(&body, SLICE("packed"), IGZIP_GZIP);
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = connect_to(ONLY(FILE_DATA), cut);
        send_frame(wire, TO_CLIENT, HTTP2_HEADERS, HTTP2_END_HEADERS, 1, SLICE(STATUS_200));
        send_frame(wire, TO_CLIENT, HTTP2_HEADERS, HTTP2_END_HEADERS, 3,
                   SLICE(STATUS_200 "\x0f\x0b\x04gzip"));
        send_frame(wire, TO_CLIENT, HTTP2_DATA, HTTP2_PADDED, 1, SLICE("\x03plxxx"));
        send_frame(wire, TO_CLIENT, HTTP2_DATA, HTTP2_END_STREAM, 3, text_slice(&body));
        send_frame(wire, TO_CLIENT, HTTP2_DATA, 0, 1, SLICE("ain"));
        send_frame(wire, TO_CLIENT, HTTP2_DATA, HTTP2_END_STREAM, 1, SLICE(""));
        assert_record(wire, "[packed][plain]");
        wire_close(wire);
    }
    text_free(&body);
}

TEST(a_promise_is_the_request_of_its_stream)
{
    struct wire *wire = connect_to(ONLY(HTTP_URI), SIZE_MAX);
    wire->context.logged = APPS_HTTP;
    send_frame(wire, TO_CLIENT, HTTP2_PUSH_PROMISE, HTTP2_END_HEADERS, 1,
               SLICE("\0\0\0\x02" REQUEST));
    send_frame(wire, TO_CLIENT, HTTP2_HEADERS, HTTP2_END_HEADERS | HTTP2_END_STREAM, 2,
               SLICE(STATUS_200));
    assert_record(wire, "[/a]");
    assert_slice_equal(text_slice(&wire->events),
                       SLICE("\"http\":{\"version\":\"2\",\"hostname\":\"h\",\"http_port\":1,"
                             "\"url\":\"/a\",\"http_method\":\"GET\",\"protocol\":\"HTTP/2\","
                             "\"status\":200,\"length\":0,\"request_headers\":["
                             "{\"name\":\":method\",\"value\":\"GET\"},"
                             "{\"name\":\":path\",\"value\":\"/a\"},"
                             "{\"name\":\":authority\",\"value\":\"H:1\"}],"
                             "\"response_headers\":[{\"name\":\":status\",\"value\":\"200\"}],"
                             "\"http2\":{\"stream_id\":2,\"request\":{},\"response\":{}}}"));
    wire_close(wire);
}

TEST(trailers_follow_the_headers)
{
    struct wire *wire = connect_to(ONLY(HTTP_HEADER), SIZE_MAX);
    send_frame(wire, TO_CLIENT, HTTP2_HEADERS, HTTP2_END_HEADERS, 1, SLICE(STATUS_200));
    send_frame(wire, TO_CLIENT, HTTP2_HEADERS, HTTP2_END_HEADERS, 1, SLICE("\0\x01t\x01v"));
    assert_record(wire, "[:status: 200\r\n][:status: 200\r\nt: v\r\n]");
    wire_close(wire);
}

TEST(streams_are_bounded_and_all_inspected)
{
    struct wire *wire = connect_to(ONLY(HTTP_URI), SIZE_MAX);
    for (unsigned i = 0; i < 1000; i++)
        send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_END_HEADERS, 2 * i + 1, SLICE(REQUEST));
    assert_int_equal(wire->record.length, 1000 * strlen("[/a]"));
    assert_count(wire, HTTP2_TOO_MANY_STREAMS, 1000 - 256);
    wire_close(wire);
}

TEST(bad_frames_are_named_and_later_ones_read)
{
    struct wire *wire = connect_to(ONLY(HTTP_URI), SIZE_MAX);
    send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_END_HEADERS, 1, SLICE("\xff\x7f"));
    send_frame(wire, TO_SERVER, HTTP2_DATA, HTTP2_PADDED, 1, SLICE("\x09x"));
    send_frame(wire, TO_SERVER, HTTP2_HEADERS, HTTP2_END_HEADERS, 3, SLICE(REQUEST));
    assert_count(wire, HTTP2_INVALID_HEADER, 1);
    assert_count(wire, HTTP2_INVALID_FRAME_LENGTH, 1);
    assert_record(wire, "[/a]");
    wire_close(wire);
}

TEST(settings_that_rules_do_not_see_are_counted)
{
    static const uint8_t settings[17 * HTTP2_SETTING_LENGTH];
    struct wire *wire = connect_to(0, SIZE_MAX);
    send_frame(wire, TO_SERVER, HTTP2_SETTINGS, 0, 0,
               slice_of(settings, sizeof settings - HTTP2_SETTING_LENGTH));
    assert_count(wire, HTTP2_TOO_MANY_SETTINGS, 0);
    send_frame(wire, TO_SERVER, HTTP2_SETTINGS, 0, 0, slice_of(settings, sizeof settings));
    assert_count(wire, HTTP2_TOO_MANY_SETTINGS, 1);
    wire_close(wire);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_fill_the_buffers_of_http1),
        cmocka_unit_test(a_block_spans_frames_and_uses_the_table),
        cmocka_unit_test(interleaved_bodies_are_kept_apart_and_inflated),
        cmocka_unit_test(a_promise_is_the_request_of_its_stream),
        cmocka_unit_test(trailers_follow_the_headers),
        cmocka_unit_test(streams_are_bounded_and_all_inspected),
        cmocka_unit_test(bad_frames_are_named_and_later_ones_read),
        cmocka_unit_test(settings_that_rules_do_not_see_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <isa-l/igzip_lib.h>

#include "numbers/http.h"
#include "wire.h"

static struct wire *respond(const char *encoding, struct slice body, size_t cut, uint64_t limit)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA), cut);
    wire->config.own[APP_HTTP1][HTTP_RESPONSE_LIMIT] = limit;
    struct text response = {0};
    text_format(&response, "HTTP/1.1 200 OK\r\nContent-Encoding: %s\r\nContent-Length: %zu\r\n\r\n",
                encoding, body.length);
    text_add(&response, body);
    wire_send(wire, TO_CLIENT, text_slice(&response));
    text_free(&response);
    return wire;
}

static void check(const char *encoding, struct slice body, const char *expected)
{
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = respond(encoding, body, cut, 100 << 10);
        assert_slice_equal(text_slice(&wire->record), slice_of_string(expected));
        assert_count(wire, HTTP_BYTES_AFTER_COMPRESSED_BODY, 0);
        wire_close(wire);
    }
}

TEST(the_bytes_tell_the_form_of_deflate)
{
    static const uint16_t forms[] = {IGZIP_GZIP, IGZIP_ZLIB, IGZIP_DEFLATE};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct text body = {0};
        add_compressed(&body, SLICE("hello hello hello"), forms[i]);
        check("GZip", text_slice(&body), "[hello hello hello]");
        check("deflate", text_slice(&body), "[hello hello hello]");
        text_free(&body);
    }
    check("gzip", SLICE("not compressed"), "[not compressed]");
}

TEST(every_part_of_a_gzip_header_is_passed)
{
    struct text body = {0};
    text_add(&body, SLICE("\x1f\x8b\x08\x1e\0\0\0\0\0\0\x02\0xxname\0comment\0cc"));
    add_compressed(&body, SLICE("hello"), IGZIP_DEFLATE);
    check("gzip", text_slice(&body), "[hello]");
    text_free(&body);
}

TEST(stacked_encodings_come_off_last_first)
{
    struct slice brotli = SLICE("\x40\x00\x10hello\x03");
    check("br", brotli, "[hello]");
    struct text body = {0};
    add_compressed(&body, brotli, IGZIP_GZIP);
    check("br, identity, gzip", text_slice(&body), "[hello]");
    text_free(&body);
}

TEST(the_limit_counts_inflated_bytes)
{
    struct text plain = {0};
    struct text body = {0};
    for (unsigned i = 0; i < 40000; i++)
        text_format(&plain, "%u ", i * i);
    add_compressed(&body, text_slice(&plain), IGZIP_GZIP);
    check("gzip", text_slice(&body), "[0+40960][36864+36864][69632+32768]");
    check("identity", text_slice(&plain), "[0+40960][36864+36864][69632+32768]");
    text_free(&plain);
    text_free(&body);
}

TEST(a_bomb_is_stopped_without_a_limit)
{
    struct text layers[3] = {0};
    layers[0].length = 8 << 20;
    layers[0].data = must_allocate(layers[0].length, 1);
    add_compressed(&layers[1], text_slice(&layers[0]), IGZIP_GZIP);
    add_compressed(&layers[2], text_slice(&layers[1]), IGZIP_GZIP);
    struct wire *wire = respond("gzip, gzip", text_slice(&layers[2]), SIZE_MAX, 0);
    assert_count(wire, HTTP_COMPRESSION_BOMB, 1);
    assert_in_range(counter_value(&wire->counters, COUNTER_PROTO_MESSAGES), 8, 40);
    wire_close(wire);
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        text_free(&layers[i]);
}

TEST(uploads_are_split_into_files)
{
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(FILE_NAME), cut);
        SEND(wire, TO_SERVER,
             "POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=\"B\"\r\n"
             "Content-Length: 999\r\n\r\n"
             "--B\r\nContent-Disposition: form-data; name=\"filename=a\"\r\n\r\nfield\r\n"
             "--B\r\nContent-Disposition: form-data; filename=\"a;b.txt\"\r\n\r\none\r\n-B\r\n"
             "--B\ncontent-disposition: form-data;\n filename=empty\n\n"
             "--B\r\nContent-Disposition: form-data; filename=cut\r\n\r\nshort");
        wire_finish(wire);
        assert_record(wire, "[one\r\n-B][a;b.txt][][empty][short][cut]");
        wire_close(wire);
    }
}

TEST(files_are_named_by_disposition_or_path)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_NAME), SIZE_MAX);
    SEND(wire, TO_SERVER, "PUT /d/%41.php?x HTTP/1.1\r\nContent-Length: 1\r\n\r\nx");
    SEND(wire, TO_CLIENT,
         "HTTP/1.1 200 OK\r\nContent-Disposition: attachment; FileName=\"a b.exe\"; x\r\n"
         "Content-Length: 1\r\n\r\nx");
    assert_record(wire, "[/d/A.php][a b.exe]");
    wire_close(wire);
}

TEST(no_memory_is_lost_at_the_cap)
{
    struct text body = {0};
    add_compressed(&body, SLICE("hello"), IGZIP_GZIP);
    struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_STAT_CODE), SIZE_MAX);
    wire->budget.limit = 0; /* the pool's credit is enough for a head, and not for inflating */
    SEND(wire, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n");
    wire_send(wire, TO_CLIENT, text_slice(&body));
    wire_finish(wire);
    assert_record(wire, "[200]");
    assert_count(wire, PROTO_MEMCAP, 1);
    wire_close(wire);
    text_free(&body);
}

TEST(long_boundaries_and_size_lines_are_named)
{
    for (int beyond = 0; beyond < 2; beyond++) {
        for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
            struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_REQUEST_BODY), cut);
            struct text request = {0};
            text_format(&request,
                        "POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=%0*d\r\n"
                        "Transfer-Encoding: chunked\r\n\r\n2;%0*d\r\nhi\r\n0\r\n\r\n",
                        200 + beyond, 0, 252 + beyond, 0);
            wire_send(wire, TO_SERVER, text_slice(&request));
            assert_record(wire, "[hi]");
            assert_count(wire, HTTP_MULTIPART_BOUNDARY_TOO_LONG, beyond);
            assert_count(wire, HTTP_CHUNK_LINE_TOO_LONG, beyond);
            wire_close(wire);
            text_free(&request);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_tell_the_form_of_deflate),
        cmocka_unit_test(every_part_of_a_gzip_header_is_passed),
        cmocka_unit_test(stacked_encodings_come_off_last_first),
        cmocka_unit_test(the_limit_counts_inflated_bytes),
        cmocka_unit_test(a_bomb_is_stopped_without_a_limit),
        cmocka_unit_test(uploads_are_split_into_files),
        cmocka_unit_test(files_are_named_by_disposition_or_path),
        cmocka_unit_test(no_memory_is_lost_at_the_cap),
        cmocka_unit_test(long_boundaries_and_size_lines_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

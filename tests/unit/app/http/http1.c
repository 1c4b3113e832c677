#include "numbers/http.h"
#include "wire.h"

#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
#define EMPTY_OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static void check(enum direction direction, const char *bytes, buffer_set shown,
                  const char *expected)
{
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = wire_open(APP_HTTP1, shown, cut);
        wire_send(wire, direction, slice_of_string(bytes));
        wire_finish(wire);
        assert_slice_equal(text_slice(&wire->record), slice_of_string(expected));
        wire_close(wire);
    }
}

TEST(targets_are_normalised)
{
    static const char *const cases[][2] = {
        {"/A%41%2f%5c\\b+c%20d?q=%41+%2f\\&x=/../y#f%41", "[/AA/b+c d?q=A+/\\&x=/../y#fA]"},
        {"/a//b/./c/../d/.", "[/a/b/d]"},
        {"/a/%2e%2e/b/%2e/c", "[/b/c]"},
        {"/../../a/./", "[/a]"},
        {"/a/.../b/..c/", "[/a/.../b/..c/]"},
        {"/a/..?x", "[?x]"},
        {"a/../b", "[/b]"},
        {"../a", "[a]"},
        {"/%u0041%U0042%u00e9%uff0f%u0100%u1234?%u0041", "[/AB?/A??%u0041]"},
        {"/%zz%4%u12zz%%41", "[/%zz%4%u12zz%A]"},
        {"/%c3%a9%c0%af%ef%bc%8f%c4%80%ff?%c3%a9", "[/\xe9//A??\xc3\xa9]"},
        {"/a%e9b%c3", "[/a?b]"},
        {"/%2541", "[/%41]"},
        {"http://u:p@h:80/a/../b?c", "[/b?c]"},
        {"/a b", "[/a]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text request = {0};
        text_format(&request, "GET %s HTTP/1.1\r\n\r\n%c", cases[i][0], 0);
        check(TO_SERVER, request.data, ONLY(HTTP_URI), cases[i][1]);
        text_free(&request);
    }
}

TEST(double_encoding_is_undone_or_named)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_URI), SIZE_MAX);
    SEND(wire, TO_SERVER, "GET /%2541 HTTP/1.1\r\n\r\n");
    assert_count(wire, HTTP_URI_STILL_ENCODED, 1);
    wire->config.own[APP_HTTP1][HTTP_DECODE_PATH_TWICE] = true;
    SEND(wire, TO_SERVER, "GET /%2541 HTTP/1.1\r\n\r\n");
    assert_count(wire, HTTP_DOUBLE_ENCODED_URI, 1);
    assert_record(wire, "[/%41][/A]");
    wire_close(wire);
}

TEST(headers_are_joined_and_cookies_left_out)
{
    const char *request = "GET / HTTP/1.1\r\nA: 1\r\nCookie: x\r\nb:2 \na:  3\r\ncookie: y\r\n\r\n";
    check(TO_SERVER, request, ONLY(HTTP_HEADER), "[A: 1, 3\r\nb: 2\r\n]");
    check(TO_SERVER, request, ONLY(HTTP_HEADER_RAW),
          "[A: 1\r\nCookie: x\r\nb:2 \na:  3\r\ncookie: y\r\n\r\n]");
    check(TO_SERVER, request, ONLY(HTTP_HEADER_NAMES), "[\r\nA\r\nCookie\r\nb\r\n\r\n]");
    check(TO_SERVER, request, ONLY(HTTP_START),
          "[GET / HTTP/1.1\r\nA: 1, 3\r\nCookie: x, y\r\nb: 2\r\n\r\n]");
    check(TO_SERVER, request, ONLY(HTTP_COOKIE), "[x, y]");
    check(TO_SERVER, request, ONLY(HTTP_REQUEST_HEADER), "[A: 1, 3][Cookie: x, y][b: 2]");
    check(TO_SERVER, "GET / HTTP/1.0\r\n\r\n",
          ONLY(HTTP_HEADER) | ONLY(HTTP_HEADER_NAMES) | ONLY(HTTP_HOST), "");
}

TEST(odd_header_lines_are_read_as_each_peer_would)
{
    check(TO_SERVER, "GET / HTTP/1.1\r\nA: 1\r\n  f\r\n\tB: x\r\nnone\r\nC : 4\r5\r\n\r\n",
          ONLY(HTTP_HEADER), "[A: 1  f\tB: x\r\n: none\r\nC: 4\r5\r\n]");
    check(TO_CLIENT, "HTTP/1.1 200 OK\nA: 1\n  f\n\tB: x\rC: 4\nSet-Cookie: z\n\n",
          ONLY(HTTP_HEADER), "[A: 1  f\r\nB: x\r\nC: 4\r\n]");
}

TEST(the_target_names_the_host_before_the_header)
{
    buffer_set hosts = ONLY(HTTP_HOST) | ONLY(HTTP_HOST_RAW);
    check(TO_SERVER, "GET / HTTP/1.1\r\nHOST: Ex.COM:81\r\n\r\n", hosts, "[ex.com][Ex.COM:81]");
    check(TO_SERVER, "GET / HTTP/1.1\r\nHost: [::1]:81\r\n\r\n", hosts, "[[::1]][[::1]:81]");
    check(TO_SERVER, "GET http://u@A.b:1/ HTTP/1.1\r\nHost: c\r\n\r\n", hosts, "[a.b][a.b]");
    check(TO_SERVER, "CONNECT A.b:443 HTTP/1.1\r\n\r\n", hosts, "[a.b][a.b]");
}

TEST(a_head_that_never_ends_is_inspected)
{
    check(TO_SERVER, "GET /a HTTP/1.1\r\nUser-Agent: b", ONLY(HTTP_URI) | ONLY(HTTP_USER_AGENT),
          "[/a][b]");
    struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_URI), 1000);
    SEND(wire, TO_SERVER, "GET /a HTTP/1.1\r\n");
    for (unsigned i = 0; i < 100000; i++)
        SEND(wire, TO_SERVER, "Name: value\r\n");
    assert_true(wire->budget.used < 2 << 20);
    SEND(wire, TO_SERVER, "\r\nGET /b HTTP/1.1\r\n\r\n");
    assert_record(wire, "[/a][/b]");
    assert_count(wire, HTTP_REQUEST_FIELD_TOO_LONG, 1);
    wire_close(wire);
}

TEST(chunks_and_trailers_are_read_in_odd_forms)
{
    const char *request =
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n"
        "002;x=y\r\nab\r\n A \ncdefghijkl\n\r\n0\r\nReferer: r\r\n\r\n"
        "PUT / HTTP/1.1\r\n\r\n";
    check(TO_SERVER, request, ONLY(HTTP_REQUEST_BODY) | ONLY(HTTP_REFERER) | ONLY(HTTP_METHOD),
          "[POST][POST][r][abcdefghijkl][PUT]");
    check(TO_CLIENT, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot chunked",
          ONLY(FILE_DATA), "[not chunked]");
}

TEST(bytes_outside_messages_are_inspected_as_body)
{
    check(TO_SERVER, "POST / HTTP/1.0\r\n\r\nno=length", ONLY(HTTP_REQUEST_BODY), "[no=length]");
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(HTTP_URI), SIZE_MAX);
    SEND(wire, TO_SERVER, "POST /a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 3\r\n\r\nabc");
    SEND(wire, TO_CLIENT, EMPTY_OK);
    SEND(wire, TO_SERVER, "GET /simple\r\n");
    SEND(wire, TO_CLIENT, "no head");
    wire_finish(wire);
    assert_record(wire, "[/a][abc][/simple][no head]");
    assert_count(wire, HTTP_DUPLICATE_CONTENT_LENGTH_FIELD_IN_REQUEST, 1);
    wire_close(wire);
}

TEST(responses_are_paired_with_pipelined_requests)
{
    for (size_t cut = 1; cut; cut = wire_next_cut(cut)) {
        struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_NAME) | ONLY(HTTP_STAT_CODE), cut);
        wire->context.logged = APPS_HTTP;
        SEND(wire, TO_SERVER, "HEAD /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\nHost: h:81\r\n\r\n");
        SEND(wire, TO_CLIENT,
             "HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n"
             "HTTP/1.1 404 No\r\nContent-Type: a/b; c\r\nContent-Length: 2\r\n\r\nxy");
        assert_record(wire, "[200][404][/b]");
        assert_slice_equal(
            text_slice(&wire->events),
            SLICE("\"http\":{\"url\":\"/a\",\"http_method\":\"HEAD\",\"protocol\":\"HTTP/1.1\","
                  "\"status\":200,\"length\":0},\"http\":{\"hostname\":\"h\",\"http_port\":81,"
                  "\"url\":\"/b\",\"http_content_type\":\"a/b\",\"http_method\":\"GET\","
                  "\"protocol\":\"HTTP/1.1\",\"status\":404,\"length\":2}"));
        wire_close(wire);
    }
}

TEST(a_refused_body_is_not_waited_for)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_METHOD), SIZE_MAX);
    SEND(wire, TO_SERVER, "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 900\r\n\r\n");
    SEND(wire, TO_CLIENT, "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n");
    SEND(wire, TO_SERVER, GET);
    assert_record(wire, "[PUT][GET]");
    wire_close(wire);
}

TEST(an_endless_pipeline_is_inspected_in_bounded_memory)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(HTTP_URI), SIZE_MAX);
    for (unsigned i = 0; i < 10000; i++)
        SEND(wire, TO_SERVER, GET);
    assert_int_equal(wire->record.length, 10000 * strlen("[/]"));
    assert_count(wire, HTTP_TOO_MANY_TRANSACTIONS, 10000 - 512);
    assert_true(wire->budget.used < 2 << 20);
    wire_close(wire);
}

TEST(parsing_goes_on_after_gaps)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(HTTP_STAT_CODE), SIZE_MAX);
    SEND(wire, TO_SERVER, GET GET GET GET);
    SEND(wire, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc");
    wire_gap(wire, TO_CLIENT, 3);
    SEND(wire, TO_CLIENT, "ghiHTTP/1.1 201 OK\r\nCont");
    wire_gap(wire, TO_CLIENT, 30);
    SEND(wire, TO_CLIENT, "tail");
    SEND(wire, TO_CLIENT, "HTTP/1.1 202 OK\r\n\r\n");
    assert_record(wire, "[200][abc][ghi][201][202]");
    assert_count(wire, HTTP_BYTES_BETWEEN_MESSAGES, 4);
    assert_count(wire, HTTP_UNABLE_TO_MATCH_RESPONSE_TO_REQUEST, 0);
    wire_close(wire);
}

TEST(what_follows_a_lost_head_is_the_body_of_its_request)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(HTTP_STAT_CODE), SIZE_MAX);
    SEND(wire, TO_SERVER, GET);
    wire_gap(wire, TO_CLIENT, 100);
    SEND(wire, TO_CLIENT, "one");
    wire_gap(wire, TO_CLIENT, 100);
    SEND(wire, TO_CLIENT, "more");
    SEND(wire, TO_SERVER, GET);
    wire_gap(wire, TO_CLIENT, 100);
    SEND(wire, TO_CLIENT, "two");
    SEND(wire, TO_SERVER, GET GET);
    SEND(wire, TO_CLIENT, "HTTP/1.1 203 OK\r\nContent-Length: 9\r\n\r\nthree");
    wire_gap(wire, TO_CLIENT, 100);
    SEND(wire, TO_CLIENT, "four");
    SEND(wire, TO_SERVER, GET);
    SEND(wire, TO_CLIENT, "HTTP/1.1 205 OK\r\nContent-Length: 0\r\n\r\n");
    assert_record(wire, "[one][more][two][203][three][four][205]");
    assert_count(wire, HTTP_BYTES_BETWEEN_MESSAGES, 0);
    assert_count(wire, HTTP_UNABLE_TO_MATCH_RESPONSE_TO_REQUEST, 0);
    wire_close(wire);
}

TEST(lost_bytes_go_with_the_only_open_request_and_leave_it_open)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(HTTP_STAT_CODE), SIZE_MAX);
    wire_gap(wire, TO_CLIENT, 100);
    SEND(wire, TO_SERVER, GET);
    SEND(wire, TO_CLIENT, "tail");
    SEND(wire, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    assert_record(wire, "[tail][200]");
    assert_count(wire, HTTP_UNABLE_TO_MATCH_RESPONSE_TO_REQUEST, 0);
    wire_close(wire);
}

static void check_switch(const char *request, const char *response, enum app next)
{
    struct wire *wire = wire_open(APP_HTTP1, 0, SIZE_MAX);
    wire_send(wire, TO_SERVER, slice_of_string(request));
    wire_send(wire, TO_CLIENT, slice_of_string(response));
    assert_true(wire->context.switched);
    assert_int_equal(wire->context.next_app, next);
    assert_slice_equal(wire->context.unread, SLICE("next"));
    wire_close(wire);
}

TEST(tunnels_and_upgrades_hand_the_flow_over)
{
    check_switch("CONNECT h:1 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\nnext", APP_UNKNOWN);
    check(TO_CLIENT, "HTTP/1.1 101 OK\r\nContent-Length: 4\r\n\r\nbody", ONLY(FILE_DATA), "[body]");
    check_switch(GET, "HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\nnext", APP_HTTP2);
}

static enum probe_result probe(const char *bytes)
{
    return protocol_table[APP_HTTP1]->probe(&(struct probe_input){.data = slice_of_string(bytes)});
}

TEST(the_probe_takes_only_http)
{
    assert_int_equal(probe("get "), PROBE_CLIENT);
    assert_int_equal(probe("GE"), PROBE_MORE);
    assert_int_equal(probe("\r\nODD /a HTTP/1.1\r\n"), PROBE_CLIENT);
    assert_int_equal(probe("ODD http://h/ HTTP/1.1\r\n"), PROBE_CLIENT);
    assert_int_equal(probe("HTTP/1.0"), PROBE_SERVER);
    assert_int_equal(probe("CWD /a\r\n"), PROBE_NO);
    assert_int_equal(probe("PRI * HTTP/2.0"), PROBE_NO);
    assert_int_equal(probe("\x16\x03"), PROBE_NO);
}

TEST(a_repeat_that_is_not_searched_for_is_counted)
{
    for (unsigned beyond = 0; beyond < 2; beyond++) {
        struct wire *wire = wire_open(APP_HTTP1, 0, SIZE_MAX);
        SEND(wire, TO_SERVER, "GET / HTTP/1.1\r\n");
        for (unsigned i = 0; i < 127 + beyond; i++)
            SEND(wire, TO_SERVER, "Cookie: c\r\n");
        SEND(wire, TO_SERVER, "Late: 1\r\nLate: 2\r\n\r\n");
        assert_count(wire, HTTP_HEADERS_NOT_JOINED, beyond);
        wire_close(wire);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_are_normalised),
        cmocka_unit_test(double_encoding_is_undone_or_named),
        cmocka_unit_test(headers_are_joined_and_cookies_left_out),
        cmocka_unit_test(odd_header_lines_are_read_as_each_peer_would),
        cmocka_unit_test(the_target_names_the_host_before_the_header),
        cmocka_unit_test(a_head_that_never_ends_is_inspected),
        cmocka_unit_test(chunks_and_trailers_are_read_in_odd_forms),
        cmocka_unit_test(bytes_outside_messages_are_inspected_as_body),
        cmocka_unit_test(responses_are_paired_with_pipelined_requests),
        cmocka_unit_test(a_refused_body_is_not_waited_for),
        cmocka_unit_test(an_endless_pipeline_is_inspected_in_bounded_memory),
        cmocka_unit_test(parsing_goes_on_after_gaps),
        cmocka_unit_test(lost_bytes_go_with_the_only_open_request_and_leave_it_open),
        cmocka_unit_test(what_follows_a_lost_head_is_the_body_of_its_request),
        cmocka_unit_test(tunnels_and_upgrades_hand_the_flow_over),
        cmocka_unit_test(the_probe_takes_only_http),
        cmocka_unit_test(a_repeat_that_is_not_searched_for_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

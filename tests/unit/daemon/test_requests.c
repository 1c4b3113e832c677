#include "../unit.h"
#include "sounder/daemon_control.h"

static enum reading read_control(struct slice bytes)
{
    return control_request_take(&bytes, &(struct control_request){0});
}

static enum reading read_metrics(struct slice bytes)
{
    return metrics_request_take(&bytes, &(struct metrics_request){0});
}

TEST(a_request_is_partial_until_its_last_byte)
{
    struct slice whole = SLICE(" {\"command\" : \"a\\u0062\\\"}\", \"arguments\": "
                               "{\"list\": [1, -2.5e3, true, null, {}, []], \"iface\": \"eth0\"}}");
    for (size_t length = 0; length < whole.length; length++)
        assert_int_equal(read_control(slice_head(whole, length)), READING_PARTIAL);
    struct control_request request;
    assert_int_equal(control_request_take(&whole, &request), READING_WHOLE);
    assert_int_equal(whole.length, 0);
    assert_true(document_is(request.command, "ab\"}"));
    assert_true(document_is(json_object_get(request.arguments, "iface"), "eth0"));
    json_decref(request.whole);
}

TEST(requests_follow_each_other_without_a_mark)
{
    struct slice rest = SLICE("{\"version\":\"0.2\"}{\"command\":\"uptime\"}\n");
    struct control_request request;
    assert_int_equal(control_request_take(&rest, &request), READING_WHOLE);
    assert_true(document_is(request.version, "0.2"));
    json_decref(request.whole);
    assert_int_equal(control_request_take(&rest, &request), READING_WHOLE);
    assert_true(document_is(request.command, "uptime"));
    json_decref(request.whole);
    assert_int_equal(control_request_take(&rest, &request), READING_PARTIAL);
}

TEST(nonsense_is_bad)
{
    static const char *const cases[] = {
        "uptime",
        "[",
        "{}",
        "{,",
        "{\"command\":1}",
        "{\"command\" \"a\"}",
        "{\"command\":\"a\",}",
        "{\"command\":\"a\n",
        "{\"command\":\"\\q",
        "{\"command\":\"\\u12x4",
        "{\"command\":\"a\",\"b\":nul}",
        "{\"command\":\"a\",\"b\":[1}",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(read_control(slice_of_string(cases[i])), READING_BAD);
}

TEST(a_request_has_a_greatest_length)
{
    char spaces[REQUEST_MAX_BYTES];
    memset(spaces, ' ', sizeof spaces);
    assert_int_equal(read_control(slice_of(spaces, sizeof spaces - 1)), READING_PARTIAL);
    assert_int_equal(read_control(slice_of(spaces, sizeof spaces)), READING_BAD);
    assert_int_equal(read_metrics(slice_of(spaces, sizeof spaces - 1)), READING_PARTIAL);
    assert_int_equal(read_metrics(slice_of(spaces, sizeof spaces)), READING_BAD);
    struct text nested = {0};
    text_add_string(&nested, "{\"a\":");
    while (nested.length < REQUEST_MAX_BYTES - 1)
        text_add_char(&nested, '[');
    assert_int_equal(read_control(text_slice(&nested)), READING_BAD);
    text_free(&nested);
}

TEST(a_metrics_request_ends_at_an_empty_line)
{
    struct slice whole = SLICE("GET /metrics?a=b HTTP/1.1\r\nHost: sensor\n\r\n");
    for (size_t length = 0; length < whole.length; length++)
        assert_int_equal(read_metrics(slice_head(whole, length)), READING_PARTIAL);
    struct metrics_request request;
    assert_int_equal(metrics_request_take(&whole, &request), READING_WHOLE);
    assert_slice_equal(request.method, SLICE("GET"));
    assert_slice_equal(request.path, SLICE("/metrics"));
    assert_int_equal(read_metrics(SLICE("GET /metrics\r\n")), READING_BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_partial_until_its_last_byte),
        cmocka_unit_test(requests_follow_each_other_without_a_mark),
        cmocka_unit_test(nonsense_is_bad),
        cmocka_unit_test(a_request_has_a_greatest_length),
        cmocka_unit_test(a_metrics_request_ends_at_an_empty_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

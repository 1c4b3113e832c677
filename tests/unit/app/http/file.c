#include "numbers/http.h"
#include "wire.h"

static void begin(void *owner, struct proto_context *context)
{
    (void)owner;
    message_begin(context, TO_CLIENT, 0);
}

static const struct file_owner owner = {begin, NULL};

static struct file *open_named(struct wire *wire, uint64_t limit)
{
    wire->context.files_logged = true;
    wire->context.wanted &= ~(ONLY(FILE_SHA1) | ONLY(FILE_SHA256));
    return file_open(&wire->context, &(struct body_limits){.limit = limit}, ONLY(FILE_DATA),
                     SLICE("name"), 0);
}

TEST(a_small_file_is_inspected_in_place_and_digested)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA), 0);
    struct slice content = SLICE("abc");
    file_close_with(open_named(wire, 3), &wire->context, owner, content);
    assert_ptr_equal(wire->last_window, content.data);
    assert_slice_equal(text_slice(&wire->events),
                       SLICE("\"filename\":\"name\",\"gaps\":false,\"state\":\"CLOSED\","
                             "\"md5\":\"900150983cd24fb0d6963f7d28e17f72\",\"stored\":false,"
                             "\"size\":3,\"tx_id\":0"));
    wire_close(wire);
}

TEST(an_empty_file_has_its_name)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA) | ONLY(FILE_NAME), 0);
    file_close(open_named(wire, 0), &wire->context, owner, true);
    assert_record(wire, "[][name]");
    wire_close(wire);
}

TEST(a_body_ends_at_its_limit)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA), 0);
    struct file *file = open_named(wire, 4);
    file_add(file, &wire->context, owner, SLICE("abcd"));
    assert_true(file_wants_more(file));
    file_add(file, &wire->context, owner, SLICE("e"));
    assert_false(file_wants_more(file));
    file_close(file, &wire->context, owner, true);
    assert_record(wire, "[abcd]");
    assert_count(wire, FILE_PAST_LIMIT, 1);
    assert_slice_equal(text_slice(&wire->events),
                       SLICE("\"filename\":\"name\",\"gaps\":false,\"state\":\"TRUNCATED\","
                             "\"stored\":false,\"size\":4,\"tx_id\":0"));
    wire_close(wire);
}

TEST(a_window_repeats_the_end_of_the_one_before)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA), 0);
    struct file *file = open_named(wire, 0);
    for (unsigned i = 0; i < 10000; i++)
        file_add(file, &wire->context, owner, slice_of(&(uint8_t){(uint8_t)(i / 64)}, 1));
    struct slice window = file_window(file);
    assert_int_equal(window.length, 10000 - FILE_OVERLAP);
    for (size_t i = 0; i < window.length; i++)
        assert_int_equal(window.data[i], (FILE_OVERLAP + i) / 64);
    file_close(file, &wire->context, owner, true);
    assert_record(wire, "[0+8192][4096+5904]");
    wire_close(wire);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_file_is_inspected_in_place_and_digested),
        cmocka_unit_test(an_empty_file_has_its_name),
        cmocka_unit_test(a_body_ends_at_its_limit),
        cmocka_unit_test(a_window_repeats_the_end_of_the_one_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

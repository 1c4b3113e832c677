/* The rarity model knows many kinds of content. */
#include "sounder/rarity.h"

#include "../unit.h"
#include "sounder/check.h"

static unsigned bits(const char *text)
{
    return rarity_of(slice_of_string(text), true);
}

TEST(common_content_is_less_rare_than_the_same_bytes_reversed)
{
    static const char *const common[] = {
        "Content-Type: ",
        "<div class=\"",
        "function(",
        "background-color:",
        "\"name\": \"",
        " and the ",
        " und die ",
        "\xd0\xb5\xd0\xbd\xd0\xb8\xd1\x8f", /* Russian */
        "\xff\xff\xff\x85\xc0",             /* x86 code */
    };
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        char reversed[32] = {0};
        size_t length = strlen(common[i]);
        for (size_t at = 0; at < length; at++)
            reversed[at] = common[i][length - 1 - at];
        if (bits(common[i]) >= bits(reversed))
            fail_msg("%s has %u bits, and %u reversed", common[i], bits(common[i]), bits(reversed));
    }
}

TEST(padding_is_common_and_capitals_count_only_with_case)
{
    assert_true(rarity_of(SLICE("\0\0\0\0\0\0\0\0"), false) < bits("\x9d\xe7"));
    assert_int_equal(bits("SELECT"), bits("select"));
    assert_true(rarity_of(SLICE("SELECT"), false) > rarity_of(SLICE("select"), false));
}

TEST(a_limit_cuts_the_result_and_changes_nothing_below_it)
{
    const struct slice text = SLICE("User-Agent: q7#x the END");
    for (uint16_t enough = 0; enough < 200; enough++)
        assert_int_equal(rarity_up_to(text, false, enough), MIN_OF(rarity_of(text, false), enough));
}

TEST(a_part_costs_what_it_would_alone)
{
    const struct slice whole = SLICE("User-Agent: q7#x\0\0\0\0 the end");
    struct rarity measured, alone;
    rarity_measure(&measured, whole);
    for (size_t at = 0; at < whole.length; at++) {
        rarity_measure(&alone, slice_from(whole, at));
        for (size_t length = 0; at + length <= whole.length; length++)
            assert_int_equal(rarity_of_part(&measured, at, length),
                             rarity_of_part(&alone, 0, length));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_content_is_less_rare_than_the_same_bytes_reversed),
        cmocka_unit_test(padding_is_common_and_capitals_count_only_with_case),
        cmocka_unit_test(a_limit_cuts_the_result_and_changes_nothing_below_it),
        cmocka_unit_test(a_part_costs_what_it_would_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

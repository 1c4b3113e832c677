#include <stdlib.h>

#include "rig.h"

/* Tries the rules with these one-digit sids on one flow, and gives those that were allowed. */
static const char *play(struct rig *rig, const char *sids)
{
    struct budget budget = {.limit = 1 << 20};
    struct pool pool = {.budget = &budget};
    struct flow_variables variables = {0};
    char *allowed = arena_zeroed(&rig->arena, strlen(sids) + 1);
    for (char *end = allowed; *sids; sids++) {
        const struct flow_options *options = rig_rule(rig, (uint32_t)(*sids - '0'))->flow_options;
        if (flow_options_allow(options, &variables)) {
            assert_true(flow_options_apply(options, &variables, &pool));
            *end++ = *sids;
        }
    }
    flow_variables_free(&variables, &pool);
    pool_drain(&pool);
    return allowed;
}

RIG_TEST(bits_are_set_cleared_and_toggled)
{
    rig_rules(rig, RULE("flowbits:set,a; sid:1;"), RULE("flowbits:unset,a; sid:2;"),
              RULE("flowbits:toggle,a; sid:3;"), RULE("flowbits:isset,a; sid:4;"),
              RULE("flowbits: isnotset, a ; flowbits:noalert; sid:5;"));
    assert_string_equal(play(rig, "45145245"), "51425");
    assert_string_equal(play(rig, "345345"), "3435");
    assert_true(rig_rule(rig, 5)->flags & RULE_NO_ALERT);
    assert_true(flow_options_need_state(rig_rule(rig, 4)->flow_options));
    assert_false(flow_options_need_state(rig_rule(rig, 5)->flow_options));
}

RIG_TEST(names_are_joined)
{
    rig_rules(rig, RULE("flowbits:set,b; sid:1;"), RULE("flowbits:set,c&a; sid:2;"),
              RULE("flowbits:isset,a|b; sid:3;"), RULE("flowbits:isset,a&b; sid:4;"),
              RULE("flowbits:isnotset,a|b; sid:5;"),
              RULE("flowbits:isset,a|b; flowbits:isset,c; sid:6;"));
    assert_string_equal(play(rig, "3456"), "5");
    assert_string_equal(play(rig, "13456"), "135");
    assert_string_equal(play(rig, "123456"), "12346");
}

RIG_TEST(integers_count_and_compare)
{
    rig_rules(rig, RULE("flowint:n,+,2; sid:1;"), RULE("flowint:n,-,1; sid:2;"),
              RULE("flowint:n,>,3; sid:3;"), RULE("flowint:n,<,4; sid:4;"),
              RULE("flowint:n,notset; sid:5;"), RULE("flowint:m,=,n; sid:6;"),
              RULE("flowint:m,==,n; sid:7;"), RULE("flowbits:isset,n; sid:8;"));
    assert_string_equal(play(rig, "2345"), "25");
    assert_string_equal(play(rig, "134513458"), "1413");
    assert_string_equal(play(rig, "1167274"), "116724");
}

RIG_TEST(a_full_pool_is_reported)
{
    rig_rules(rig, RULE("flowbits:set,a; sid:1;"));
    struct pool pool = {.budget = &(struct budget){0}};
    assert_false(
        flow_options_apply(rig_rule(rig, 1)->flow_options, &(struct flow_variables){0}, &pool));
}

RIG_TEST(setters_come_before_readers)
{
    rig_rules(rig, RULE("sid:1;"), RULE("priority:1; sid:2;"), RULE("hostbits:isset,h; sid:3;"),
              RULE("hostbits:set,h; sid:4;"), RULE("flowint:n,+,1; sid:5;"),
              RULE("flowbits:isset,a; sid:6;"), RULE("flowbits:isset,a; flowbits:set,b; sid:7;"),
              RULE("flowbits:set,a; sid:8;"), "pass ip any any -> any any (sid:9;)\n");
    qsort((void *)rig->rules->rules, 9, sizeof(struct rule *), rule_compare_order);
    for (uint32_t i = 0; i < 9; i++)
        assert_int_equal(rig->rules->rules[i]->sid, 9 - i);
}

RIG_TEST(bad_options_are_refused)
{
    rig_expect_refusal(rig, RULE("flowbits:set; sid:1;"), "name is missing");
    rig_expect_refusal(rig, RULE("flowbits:isset,|; sid:1;"), "name is missing");
    rig_expect_refusal(rig, RULE("flowbits:set,a|b; sid:1;"), "only isset");
    rig_expect_refusal(rig, RULE("flowbits:isset,a|b&c; sid:1;"), "not by both");
    rig_expect_refusal(rig, RULE("flowbits:setx,a; sid:1;"), "needs a group");
    rig_expect_refusal(rig, RULE("flowint:n,*,2; sid:1;"), "must be one of");
    rig_expect_refusal(rig, RULE("flowint:n,=,4294967296; sid:1;"), "expected a number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(bits_are_set_cleared_and_toggled), WITH_RIG(names_are_joined),
        WITH_RIG(integers_count_and_compare),       WITH_RIG(a_full_pool_is_reported),
        WITH_RIG(setters_come_before_readers),      WITH_RIG(bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

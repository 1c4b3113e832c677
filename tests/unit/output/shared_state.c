#include <stdio.h>

#include "rig.h"

#define A "10.0.0.1"
#define B "10.0.0.2"
#define C "10.0.0.3"

/* Each digit is the second of a match from A to B. Gives ! for an alert and . for none. */
static const char *play(struct rig *rig, uint32_t sid, const char *seconds)
{
    char *result = arena_zeroed(&rig->arena, strlen(seconds) + 1);
    for (size_t i = 0; seconds[i]; i++)
        result[i] = rig_match(rig, sid, A, B, (uint64_t)(seconds[i] - '0')) ? '!' : '.';
    return result;
}

RIG_TEST(each_type_admits_its_matches)
{
    rig_rules(rig, RULE("threshold:type limit,track by_src,count 2,seconds 3; sid:1;"),
              RULE("threshold:type threshold,track by_src,count 2,seconds 3; sid:2;"),
              RULE("threshold: type both , count 2, seconds 3, track by_src; sid:3;"),
              RULE("detection_filter:track by_src,count 2,seconds 3; sid:4;"),
              RULE("threshold:type backoff,track by_flow,count 1,multiplier 2; sid:5;"));
    rig_open(rig, false);
    assert_string_equal(play(rig, 1, "00133444"), "!!...!!.");
    assert_string_equal(play(rig, 2, "00133444"), ".!.!..!.");
    assert_string_equal(play(rig, 3, "00133444"), ".!....!.");
    assert_string_equal(play(rig, 4, "00133444"), "..!!!..!");
    assert_string_equal(play(rig, 5, "00133444"), "!!.!...!");
    assert_int_equal(rig_count(rig, COUNTER_ALERTS_SUPPRESSED), 40 - 17);
    rig_close(rig);
    assert_int_equal(count_in(rig_read(rig, "fast.log"), "\n"), 17);
}

RIG_TEST(two_limits_apply_in_turn)
{
    rig_rules(rig,
              RULE("threshold:type threshold,track by_src,count 2,seconds 9;"
                   "threshold:type limit,track by_src,count 2,seconds 9; sid:1;"),
              RULE("threshold:type limit,track by_src,count 2,seconds 9;"
                   "detection_filter:track by_src,count 2,seconds 9; sid:2;"));
    rig_open(rig, false);
    assert_string_equal(play(rig, 1, "000000"), ".!.!..");
    assert_string_equal(play(rig, 2, "000000"), "..!!..");
}

#define ONCE(track, sid)                                                                           \
    RULE("threshold:type limit,count 1,seconds 60,track " track "; sid:" #sid ";")

RIG_TEST(each_track_has_its_key)
{
    static const char *const pairs[][2] = {{A, B}, {A, C}, {B, A}, {C, B}, {"::a00:1", "::a00:2"}};
    static const char *const expected[] = {"!.!!!", "!!!.!", "!!.!!", "!....", "!!!!!"};
    rig_rules(rig, ONCE("by_src", 1), ONCE("by_dst", 2), ONCE("by_both", 3), ONCE("by_rule", 4),
              ONCE("by_flow", 5));
    rig_open(rig, false);
    for (uint32_t sid = 1; sid <= 5; sid++)
        for (size_t i = 0; i < COUNT_OF(pairs); i++)
            assert_int_equal(rig_match(rig, sid, pairs[i][0], pairs[i][1], 0),
                             expected[sid - 1][i] == '!');
    assert_false(rig_match(rig, 5, A, B, 1));
}

RIG_TEST(state_survives_a_reload)
{
    rig_rules(rig, ONCE("by_src", 1), RULE("hostbits:set,seen; sid:2;"));
    rig_open(rig, false);
    assert_true(rig_match(rig, 1, A, B, 0) && rig_match(rig, 2, A, B, 0));
    rig_rules(rig, RULE("hostbits:isnotset,other; hostbits:isset,seen; sid:3;"), ONCE("by_src", 1));
    assert_false(rig_match(rig, 1, A, B, 1));
    assert_true(rig_match(rig, 3, A, B, 1));
}

RIG_TEST(bits_follow_hosts_and_expire)
{
    rig_rules(rig, RULE("xbits:set,x,track ip_src,expire 3; xbits:noalert; sid:1;"),
              RULE("xbits:isset,x,track ip_dst; sid:2;"),
              RULE("xbits:toggle,x,track ip_pair; sid:3;"),
              RULE("xbits:isset,x,track ip_pair; sid:4;"), RULE("hostbits:unset,x,dst; sid:5;"));
    rig_open(rig, false);
    assert_false(rig_match(rig, 1, B, C, 0));
    assert_false(rig_match(rig, 2, "::1", "::a00:2", 0));
    assert_string_equal(play(rig, 4, "0"), ".");
    assert_string_equal(play(rig, 2, "034"), "!!.");
    rig_match(rig, 1, B, C, 5);
    rig_match(rig, 5, C, B, 5);
    assert_string_equal(play(rig, 2, "5"), ".");
    rig_match(rig, 3, B, A, 6);
    assert_string_equal(play(rig, 4, "6"), "!");
    rig_match(rig, 3, A, B, 7);
    assert_string_equal(play(rig, 4, "7"), ".");
}

RIG_TEST(threshold_config_applies_to_rules)
{
    rig_write(rig, "threshold.config",
              "suppress gen_id 1, sig_id 1\n"
              "suppress gen_id 1, sig_id 2, track by_dst, ip [10.0.0.3,10.9.0.0/16]\n"
              "event_filter gen_id 0, sig_id 0, type limit, track by_src, count 3, seconds 60\n"
              "threshold gen_id 1, sig_id 4, type limit, track by_src, count 2, seconds 60\n");
    rig_settings(rig, "threshold-file: ~/threshold.config");
    rig_rules(rig, RULE("sid:1;"), RULE("sid:2;"), ONCE("by_src", 3), ONCE("by_src", 4));
    rig_open(rig, false);
    assert_string_equal(play(rig, 1, "0"), ".");
    assert_false(rig_match(rig, 2, A, C, 0));
    assert_string_equal(play(rig, 2, "0000"), "!!!.");
    assert_string_equal(play(rig, 3, "0000"), "!...");
    assert_string_equal(play(rig, 4, "0000"), "!!..");
    rig_write(rig, "threshold.config", "rate_filter gen_id 1, sig_id 1, track by_src\n");
    rig_expect_refusal(rig, RULE("sid:1;"), "is missing");
}

static void match_many_sources(struct rig *rig, unsigned first, unsigned count, uint64_t second)
{
    for (unsigned i = first; i < first + count; i++) {
        char source[32];
        (void)snprintf(source, sizeof source, "10.1.%u.%u", i / 256, i % 256);
        rig_match(rig, 1, source, B, second);
    }
}

RIG_TEST(the_table_grows_to_its_cap_and_recovers)
{
    rig_settings(rig, "host: {memcap: 100kb}");
    rig_rules(rig, ONCE("by_src", 1));
    rig_open(rig, false);
    match_many_sources(rig, 0, 500, 0);
    match_many_sources(rig, 0, 500, 1);
    assert_int_equal(rig_count(rig, COUNTER_ALERTS), 500);
    assert_int_equal(rig_count(rig, COUNTER_HOST_MEMCAP), 0);
    match_many_sources(rig, 500, 1500, 2);
    assert_int_equal(rig_count(rig, COUNTER_ALERTS), 2000);
    uint64_t refused = rig_count(rig, COUNTER_HOST_MEMCAP);
    assert_in_range(refused, 1000, 1500);
    match_many_sources(rig, 2000, 500, 200);
    assert_int_equal(rig_count(rig, COUNTER_HOST_MEMCAP), refused);
    assert_int_equal(rig_count(rig, COUNTER_HOST_EXPIRED), 2000 - refused);
}

static void add_match(struct rig *rig, struct event_list *list, uint32_t sid, uint32_t order)
{
    struct sighting sighting = rig_sighting(rig, A, B, order, SLICE(""));
    sighting.order = order;
    outputs_match(rig->outputs, list, rig_rule(rig, sid), &sighting, SLICE(""), false);
}

RIG_TEST(lists_merge_in_capture_order)
{
    rig_settings(rig, "packet-alert-max: 2");
    rig_rules(rig, RULE("sid:1;"), RULE("sid:2;"), ONCE("by_src", 3),
              "pass ip any any -> any any (sid:4;)\n");
    rig_open(rig, false);
    struct event_list *lists[] = {rig->list, event_list_new(&rig->events)};
    add_match(rig, lists[0], 3, 3);
    add_match(rig, lists[0], 3, 0);
    add_match(rig, lists[0], 4, 0);
    add_match(rig, lists[1], 2, 2);
    add_match(rig, lists[1], 3, 1);
    add_match(rig, lists[1], 1, 2);
    add_match(rig, lists[1], 1, 2);
    outputs_merge(rig->outputs, lists, 2, (struct packet_run){0});
    event_list_free(lists[1]);
    assert_int_equal(rig_count(rig, COUNTER_ALERTS_PASSED), 1);
    assert_int_equal(rig_count(rig, COUNTER_ALERTS_OVERFLOW), 1);
    rig_close(rig);
    struct slice log = rig_read(rig, "fast.log");
    assert_has(slice_split(&log, '\n'), ":21.000005  [**] [1:3:");
    assert_has(slice_split(&log, '\n'), ":22.000005  [**] [1:2:");
    assert_has(slice_split(&log, '\n'), ":22.000005  [**] [1:1:");
    assert_int_equal(log.length, 0);
}

/* Of a packet a second, the first matches. The odd ones go to another host. */
static size_t count_tagged(struct rig *rig, const char *rule)
{
    rig_rules(rig, rule);
    rig_open(rig, false);
    struct packet packets[10];
    for (uint32_t i = 0; i < COUNT_OF(packets); i++)
        packets[i] = *rig_sighting(rig, A, i % 2 ? C : B, i, SLICE("")).packet;
    add_match(rig, rig->list, 1, 0);
    outputs_merge(rig->outputs, &rig->list, 1,
                  (struct packet_run){packets, 3, .stride = sizeof *packets});
    outputs_merge(rig->outputs, &rig->list, 1,
                  (struct packet_run){packets + 3, 7, .stride = sizeof *packets});
    rig_close(rig);
    return count_in(rig_read(rig, "eve.json"), "\"event_type\":\"packet\"");
}

RIG_TEST(tags_log_later_packets)
{
    rig_settings(rig,
                 "outputs: [{eve-log: {append: no, types: [{alert: {tagged-packets: yes}}]}}]");
    assert_int_equal(count_tagged(rig, RULE("tag:session; sid:1;")), 4);
    assert_int_equal(count_tagged(rig, RULE("tag:session,3,packets; sid:1;")), 2);
    assert_int_equal(count_tagged(rig, RULE("tag:session,packets 2; sid:1;")), 1);
    assert_int_equal(count_tagged(rig, RULE("tag:host,5,seconds,src; sid:1;")), 5);
    assert_int_equal(count_tagged(rig, RULE("tag:host,5,seconds,dst; sid:1;")), 2);
    assert_int_equal(count_tagged(rig, RULE("tag:host,170,bytes,src; sid:1;")), 3);
}

RIG_TEST(bad_options_are_refused)
{
    rig_expect_refusal(rig, RULE("threshold:type limit,count 1,seconds 1; sid:1;"), "is missing");
    rig_expect_refusal(rig, RULE("detection_filter:type limit; sid:1;"), "too many");
    rig_expect_refusal(
        rig, RULE("threshold:type backoff,track by_src,count 1,multiplier 2; sid:1;"), "by_flow");
    rig_expect_refusal(rig, RULE("xbits:set,x; sid:1;"), "expected track");
    rig_expect_refusal(rig, RULE("tag:session,5,hours; sid:1;"), "must be one of");
    rig_expect_refusal(rig, RULE("hostbits:isset,x; flowbits:set,y; sid:1;"), "cannot change");
    rig_expect_refusal(rig, "pass ip any any -> any any (hostbits:isset,x; sid:1;)", "pass rule");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(each_type_admits_its_matches),
        WITH_RIG(two_limits_apply_in_turn),
        WITH_RIG(each_track_has_its_key),
        WITH_RIG(state_survives_a_reload),
        WITH_RIG(bits_follow_hosts_and_expire),
        WITH_RIG(threshold_config_applies_to_rules),
        WITH_RIG(the_table_grows_to_its_cap_and_recovers),
        WITH_RIG(lists_merge_in_capture_order),
        WITH_RIG(tags_log_later_packets),
        WITH_RIG(bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

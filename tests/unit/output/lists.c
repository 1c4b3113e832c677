#include "rig.h"

#include "sounder/verify.h"

#define DNS_RULE(options) "alert dns any any -> any any (dns.query; " options ")\n"

static bool name_matches(struct rig *rig, uint32_t sid, const char *name)
{
    const struct rule *rule = rig_rule(rig, sid);
    assert_int_equal(rule->section_count, 1);
    struct counters counters = {0};
    struct verifier *verifier = verifier_new(&counters);
    struct slice data = slice_of_string(name);
    verifier_start(verifier, &(struct sighting){0});
    bool matches =
        transforms_apply(rule->sections->transforms, verifier, data, &rig->arena, &data) &&
        section_matches(rule->sections, verifier, data, 0);
    verifier_free(verifier);
    return matches;
}

RIG_TEST(datasets_hold_each_type)
{
    rig_write(rig, "names", "# bad.example and ab\r\nYmFkLmV4YW1wbGU=\r\n\r\nYWI=,100");
    rig_write(rig, "digests", "900150983CD24FB0D6963F7D28E17F72\n");
    rig_write(rig, "addresses", "97.98.99.100\n6162:6364:6566:6768:696a:6b6c:6d6e:6f70\n");
    rig_settings(rig, "datasets: {hosts: {type: ip, load: ~/addresses}}");
    rig_rules(rig, DNS_RULE("dataset:isset,bad,type string,load names; sid:1;"),
              DNS_RULE("dataset:isnotset,bad; sid:2;"),
              DNS_RULE("to_md5; dataset:isset,md5s,type md5,load digests; sid:3;"),
              DNS_RULE("dataset:isset,hosts; sid:4;"));
    assert_true(name_matches(rig, 1, "bad.example") && name_matches(rig, 1, "ab"));
    assert_false(name_matches(rig, 1, "bad.example.org"));
    assert_true(name_matches(rig, 2, "good.example"));
    assert_false(name_matches(rig, 2, "bad.example"));
    assert_true(name_matches(rig, 3, "abc"));
    assert_false(name_matches(rig, 3, "abd"));
    assert_true(name_matches(rig, 4, "abcd") && name_matches(rig, 4, "abcdefghijklmnop"));
    assert_false(name_matches(rig, 4, "abce"));
}

RIG_TEST(bad_datasets_are_refused)
{
    rig_write(rig, "list", "YWI=\n!!!!\n");
    rig_expect_refusal(rig, DNS_RULE("dataset:isset,a,type md5,load list; sid:1;"), "list:1:");
    rig_expect_refusal(rig, DNS_RULE("dataset:isset,a,type md5,load none; sid:1;"), "cannot read");
    rig_expect_refusal(rig, DNS_RULE("dataset:isset,a,type md5,load .; sid:1;"), "regular file");
    rig_expect_refusal(rig, DNS_RULE("dataset:isset,a; sid:1;"), "needs `type`");
    rig_expect_refusal(rig, DNS_RULE("dataset:toggle,a,type string; sid:1;"), "the command");
    rig_expect_refusal(rig, RULE("dataset:isset,a; sid:1;"), "sticky buffer");
}

static bool hosts_match(struct rig *rig, uint32_t sid, const char *source, const char *destination)
{
    const struct test *test = rig_rule(rig, sid)->tests;
    struct sighting sighting = rig_sighting(rig, source, destination, 0, SLICE(""));
    return test->passes(test->data, &sighting);
}

RIG_TEST(the_longest_prefix_gives_the_reputation)
{
    rig_write(rig, "categories", "1,Bad,Known bad hosts\n2,Scanner,\n");
    rig_write(rig, "scores",
              "10.0.0.0/8,1,20\n10.1.1.1,1,100\n10.1.0.0/16,1,50\n"
              "2001:db8::/32,1,90\n0.0.0.0/0,2,1\n");
    rig_settings(rig, "{reputation-categories-file: ~/categories, default-reputation-path: ~/,"
                      " reputation-files: [scores]}");
    rig_rules(rig, RULE("iprep:src,Bad,>,50; sid:1;"), RULE("iprep:dst,Bad,<,50; sid:2;"),
              RULE("iprep:any,Bad,=,50; sid:3;"), RULE("iprep:both,Bad,isset; sid:4;"),
              RULE("iprep:src,Scanner,isnotset; sid:5;"));
    assert_true(hosts_match(rig, 1, "10.1.1.1", "1.1.1.1"));
    assert_true(hosts_match(rig, 1, "2001:db8::5", "::1"));
    assert_false(hosts_match(rig, 1, "10.1.1.2", "10.1.1.1"));
    assert_false(hosts_match(rig, 1, "::a01:101", "::1"));
    assert_true(hosts_match(rig, 2, "1.1.1.1", "10.2.0.1"));
    assert_false(hosts_match(rig, 2, "10.2.0.1", "1.1.1.1"));
    assert_true(hosts_match(rig, 3, "1.1.1.1", "10.1.9.9"));
    assert_true(hosts_match(rig, 4, "10.0.0.1", "10.1.9.9"));
    assert_false(hosts_match(rig, 4, "1.1.1.1", "10.1.9.9"));
    assert_true(hosts_match(rig, 5, "::2", "::1"));
    assert_false(hosts_match(rig, 5, "8.8.8.8", "1.1.1.1"));

    rig_expect_refusal(rig, RULE("iprep:src,Good,>,1; sid:1;"), "no category");
}

static void assert_skipped(const struct rig *rig, size_t index, uint32_t line, const char *cause)
{
    assert_true(index < rig->rules->list_problem_count);
    assert_int_equal(rig->rules->list_problems[index].line, line);
    assert_non_null(strstr(rig->rules->list_problems[index].cause, cause));
}

RIG_TEST(reputations_outlive_bad_lines)
{
    rig_write(rig, "categories", "id,name\n1,Bad,\n");
    rig_write(rig, "scores", "10.0.0.0/33,1,20\n10.0.0.1,1,200\n\"10.0.0.2\";1;7 # seen\n,,\n");
    rig_settings(rig, "{reputation-categories-file: ~/categories, reputation-files: [~/scores]}");
    rig_rules(rig, RULE("iprep:src,Bad,==,7,; sid:1;"), RULE("iprep:src,Bad,!=,7; sid:2;"),
              RULE("iprep:src,Bad,!=,8; sid:3;"));
    assert_int_equal(rig->rules->list_lines_skipped, 3);
    assert_skipped(rig, 0, 1, "a number below 60");
    assert_skipped(rig, 1, 1, "a prefix length");
    assert_skipped(rig, 2, 2, "a score");
    assert_true(hosts_match(rig, 1, "10.0.0.2", "1.1.1.1"));
    assert_false(hosts_match(rig, 2, "10.0.0.2", "1.1.1.1"));
    assert_true(hosts_match(rig, 3, "10.0.0.2", "1.1.1.1"));
    assert_false(hosts_match(rig, 3, "10.0.0.1", "1.1.1.1"));
}

RIG_TEST(datarep_compares_the_score_of_a_listed_value)
{
    /* a, b, c, d, and a again */
    rig_write(rig, "list", "YQ==,50\nYg==, 51.0\nYw==\nnot.encoded,9\nZA==,65536\nYQ==,99\n");
    rig_rules(rig, DNS_RULE("dataset:isset,r,,type: string,load list,memcap 1.5m; sid:4;"),
              DNS_RULE("datarep:r, >, 50, load list, type string; sid:1;"),
              DNS_RULE("datarep:r,==,50; sid:2;"), DNS_RULE("datarep:r,<,50; sid:3;"));
    for (uint32_t sid = 1; sid <= 4; sid++) {
        assert_int_equal(name_matches(rig, sid, "a"), sid == 2 || sid == 4);
        assert_int_equal(name_matches(rig, sid, "b"), sid == 1 || sid == 4);
        assert_int_equal(name_matches(rig, sid, "c"), sid == 3 || sid == 4);
        assert_int_equal(name_matches(rig, sid, "d"), sid == 4);
        assert_false(name_matches(rig, sid, "e"));
    }
    assert_int_equal(rig->rules->list_lines_skipped, 2);
    assert_skipped(rig, 0, 4, "base64");
    assert_skipped(rig, 1, 5, "a score");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(datasets_hold_each_type),
        WITH_RIG(reputations_outlive_bad_lines),
        WITH_RIG(datarep_compares_the_score_of_a_listed_value),
        WITH_RIG(bad_datasets_are_refused),
        WITH_RIG(the_longest_prefix_gives_the_reputation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

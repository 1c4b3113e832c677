/* Telling the dialects apart, and Snort's own forms. */
#include "loading.h"
#include "numbers/dcerpc.h"
#include "numbers/http.h"
#include "numbers/smb.h"
#include "numbers/tls.h"
#include "sounder/verify.h"

#define AMBIGUOUS ANY "(content:\"a\"; http_uri; content:\"b\"; sid:1;)\n"
#define AS_MODIFIER "pkt_data{content:\"b\"} http.uri{content:\"a\"}"
#define AS_STICKY "pkt_data{content:\"a\"} http.uri{content:\"b\"}"

/* Whether the rule matches when each of its sections sees `data`. */
static bool matches(const struct rule *rule, const char *data)
{
    static struct counters counters;
    struct verifier *verifier = verifier_new(&counters);
    struct arena scratch = {0};
    struct sighting sighting = {0};
    verifier_start(verifier, &sighting);
    bool all = true;
    for (size_t i = 0; all && i < rule->section_count; i++) {
        struct slice bytes = slice_of_string(data);
        all = transforms_apply(rule->sections[i].transforms, verifier, bytes, &scratch, &bytes) &&
              section_matches(&rule->sections[i], verifier, bytes, 0);
    }
    arena_free(&scratch);
    verifier_free(verifier);
    return all;
}

TEST(without_evidence_a_name_is_a_modifier)
{
    assert_string_equal(layout(AMBIGUOUS), AS_MODIFIER);
    assert_string_equal(layout("var X 1\n" AMBIGUOUS), AS_MODIFIER);
    assert_string_equal(layout("# dialect: snort3\n" AMBIGUOUS), AS_STICKY);
    refused("# dialect: snort9\n" AMBIGUOUS, "unknown dialect");
    const struct rule *rule = load_bytes(SLICE(AMBIGUOUS), DIALECT_SNORT3)->rules[0];
    assert_true(rule->sections[0].ops[0].span.start < rule->sections[1].ops[0].span.start);
}

TEST(one_stray_rule_does_not_change_a_file)
{
    const struct ruleset *ruleset = load(ANY "(content:\"a\"; nocase; http_uri; sid:1;)\n"
                                             "alert http (content:\"a\",nocase; sid:2;)\n");
    assert_int_equal(ruleset->count, 1);
    assert_true(ruleset->rules[0]->buffers == BUFFER_BIT(BUFFER_HTTP_URI));
    assert_non_null(strstr(ruleset->problems[0].cause, "# dialect: snort3"));
}

TEST(snort2_ranges_need_evidence)
{
    assert_false(matches(load_rule(ANY "(http.uri; bsize:2<>4; sid:1;)"), "ab"));
    assert_false(matches(load_rule(ANY "(bufferlen:2<>4; sid:1;)"), "ab"));
    assert_true(matches(load_rule("# dialect: snort2\n" ANY "(bufferlen:2<>4; sid:1;)"), "ab"));
    const struct rule *rule =
        load_rule("# dialect: snort2\nalert icmp any any -> any any (itype:2<>4; sid:1;)");
    assert_true(rule->filter.least_icmp_type == 3 && rule->filter.most_icmp_type == 3);
}

TEST(snort2_takes_contents_out_of_file_data)
{
    assert_string_equal(layout(ANY "(file_data; content:\"a\"; http_header; "
                                   "metadata:service http; sid:1;)"),
                        "file.data{} http.header{content:\"a\"}");
}

TEST(snort3_runs_over_lines)
{
    const struct rule *rule = load_rule("/* alert ip (sid:7;)\n */\n#begin\nalert\n#end\n"
                                        "alert http\n"
                                        "(\n"
                                        "    msg:\"a; #b /*c*/ (d)\"; # note (really)\n"
                                        "    # content:\"off\";\n"
                                        "    reference:url,example.com/#part;\n"
                                        "    http_uri; /* one\n two */ content:\"a\", nocase;\n"
                                        "    rem:\"why\"; sid:1;\n"
                                        ")\n");
    assert_slice_equal(rule->message, SLICE("a; #b /*c*/ (d)"));
    assert_slice_equal(rule->references[0], SLICE("url,example.com/#part"));
    assert_int_equal(rule->line, 6);
    assert_true(rule->buffers == BUFFER_BIT(BUFFER_HTTP_URI));
    assert_true(matches(rule, "A"));
}

TEST(snort3_problems_stay_with_their_rule)
{
    const struct rule_problem *problem =
        refused("alert tcp (\n  sid:1;\n  content:\"a\", deep 3;\n)\n", "\"deep\"");
    assert_true(problem->line == 3 && problem->column == 16);
    const struct ruleset *ruleset = load("alert tcp (sid:1;\nalert tcp (sid:2;)\n");
    assert_true(ruleset->count == 1 && ruleset->rules[0]->sid == 2 && ruleset->problem_count == 1);
    refused("alert tcp (sid:1;)\n/* alert tcp (sid:2;)\n", "within a comment");
}

TEST(snort3_content_options)
{
    const struct rule *rule =
        load_rule("alert tcp (content:\"a,b\",offset 1,depth 3; content:\"wxyz\", distance 1, "
                  "within 4, fast_pattern, fast_pattern_offset 1, fast_pattern_length 2; sid:1;)");
    assert_true(matches(rule, ".a,b.wxyz"));
    assert_false(matches(rule, "a,b.wxyz") || matches(rule, ".a,b..wxyz"));
}

TEST(snort3_puts_the_cursor_back)
{
    assert_true(matches(load_rule("alert http (http_uri; content:\"b\"; "
                                  "http_uri; content:\"a\",distance 0; sid:1;)"),
                        "ab"));
    assert_false(matches(load_rule(ANY "(http.uri; content:\"b\"; "
                                       "http.uri; content:\"a\"; distance:0; sid:1;)"),
                         "ab"));
}

TEST(snort3_buffer_arguments)
{
    assert_string_equal(layout("alert http (http_header:field User-Agent; bufferlen:3; sid:1;)"),
                        "http.user_agent{bufferlen:3}");
    const struct rule *rule =
        load_rule("alert http (http_header:field x-key, with_body; content:!\"a\"; sid:1;)");
    assert_true(matches(rule, "A: a\r\nX-Key: b\r\nB: a\r\n"));
    assert_false(matches(rule, "X-Key: a\r\n") || matches(rule, "Not-X-Key: b\r\n"));
    rule = load_rule("alert http (http_raw_uri:path; bufferlen:2; sid:1;)");
    assert_true(matches(rule, "/a?b") && matches(rule, "http://host/a"));
    rule = load_rule("alert http (http_raw_uri:query; content:\"a\"; sid:1;)");
    assert_true(matches(rule, "/b?a"));
    assert_false(matches(rule, "/a") || matches(rule, "/a?b"));
    refused("alert http (http_uri:path; content:\"a\"; sid:1;)", "\"path\" is not supported");
    refused("alert http (http_header:field a.*; content:\"a\"; sid:1;)", "header's name");
}

TEST(snort3_services_and_files)
{
    const struct rule *rule = load_rule(ANY "(service:ssl, netbios-ssn; sid:1;)");
    assert_int_equal(rule->services, APP_BIT(APP_TLS) | APP_BIT(APP_SMB) | APP_BIT(APP_DCERPC));
    assert_int_equal(rule->flags, 0);
    app_set http = APPS_HTTP | apps_called(SLICE("websocket"));
    rule = load_rule(ANY "(service:http,imap; sid:1;)");
    assert_int_equal(rule->services, http | apps_called(SLICE("imap")));
    assert_int_equal(rule->flags, RULE_ANY_SERVICE_BY_PORT);
    rule = load_rule(ANY "(service:http,gopher; sid:1;)");
    assert_true(rule->services == http && rule->flags == RULE_ANY_SERVICE_BY_PORT);
    assert_string_equal(layout("alert file (content:\"a\"; sid:1;)"), "file.data{content:\"a\"}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_evidence_a_name_is_a_modifier),
        cmocka_unit_test(one_stray_rule_does_not_change_a_file),
        cmocka_unit_test(snort2_ranges_need_evidence),
        cmocka_unit_test(snort2_takes_contents_out_of_file_data),
        cmocka_unit_test(snort3_runs_over_lines),
        cmocka_unit_test(snort3_problems_stay_with_their_rule),
        cmocka_unit_test(snort3_content_options),
        cmocka_unit_test(snort3_puts_the_cursor_back),
        cmocka_unit_test(snort3_buffer_arguments),
        cmocka_unit_test(snort3_services_and_files),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}

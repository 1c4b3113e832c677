/* Buffers and sections, and the general and flow keywords. */
#include "loading.h"
#include "numbers/dns.h"
#include "numbers/http.h"

TEST(a_rule_describes_itself)
{
    const struct rule *rule = load_rule(
        ANY "(msg:\"a \\\"b\\\"\\; c\"; reference:cve,2020-1; classtype:Trojan-Activity; "
            "metadata:k v w, lone, service http; target:dest_ip; gid:2; sid:4294967295; rev:3;)");
    assert_slice_equal(rule->message, SLICE("a \"b\"; c"));
    assert_slice_equal(rule->category, SLICE("A Network Trojan was detected"));
    assert_slice_equal(rule->references[0], SLICE("cve,2020-1"));
    assert_int_equal(rule->metadata_count, 2);
    assert_slice_equal(rule_metadata_value(rule, 0), SLICE("v w"));
    assert_int_equal(rule->services, 0);
    assert_int_equal(rule->flags, RULE_TARGET_DESTINATION);
    assert_true(rule->gid == 2 && rule->sid == UINT32_MAX && rule->rev == 3 && rule->priority == 1);
}

TEST(priority_comes_from_the_rule_then_its_class)
{
    assert_int_equal(load_rule(ANY "(sid:1;)")->priority, 3);
    assert_int_equal(load_rule(ANY "(priority:7; classtype:misc-attack; sid:1;)")->priority, 7);
    assert_int_equal(load_rule(ANY "(classtype:no-such-class; sid:1;)")->priority, 3);
    assert_int_equal(
        load_rule("config classification: mine,Mine,9\n" ANY "(classtype:mine; sid:1;)")->priority,
        9);
}

TEST(modifiers_move_the_last_content)
{
    assert_string_equal(layout(ANY "(content:\"a\"; http_uri; content:\"b\"; content:\"c\"; "
                                   "distance:0; http_uri; nocase; uricontent:\"d\"; sid:1;)"),
                        "pkt_data{content:\"b\"} "
                        "http.uri{content:\"a\" content:\"c\" uricontent:\"d\"}");
    assert_string_equal(layout(ANY "(uricontent:\"a\"; rawbytes; sid:1;)"),
                        "http.uri.raw{uricontent:\"a\"}");
    assert_string_equal(layout(ANY "(file_data; content:\"a\"; content:\"b\"; rawbytes; sid:1;)"),
                        "file.data{content:\"a\"} pkt_data{content:\"b\"}");
    refused(ANY "(http.uri; content:\"a\"; http_header; sid:1;)", "sticky buffer http.uri");
}

TEST(naming_a_buffer_again)
{
    assert_string_equal(layout(ANY "(http.uri; content:\"a\"; http_accept; content:\"b\"; "
                                   "http.uri; content:\"c\"; sid:1;)"),
                        "http.uri{content:\"a\" content:\"c\"} http.accept{content:\"b\"}");
    assert_string_equal(layout(ANY "(http.uri; url_decode; content:\"a\"; http.uri; content:\"b\"; "
                                   "http.uri; url_decode; content:\"c\"; sid:1;)"),
                        "http.uri*{content:\"a\" content:\"c\"} http.uri{content:\"b\"}");
    assert_string_equal(layout(ANY "(dns.query; content:\"a\"; dns_query; content:\"b\"; sid:1;)"),
                        "dns.query{content:\"a\"} dns.query{content:\"b\"}");
    assert_string_equal(layout(ANY "(http.host; content:\"a\"; dotprefix; content:\"b\"; sid:1;)"),
                        "http.host{content:\"a\"} http.host*{content:\"b\"}");
}

TEST(nothing_continues_decoded_bytes)
{
    const struct rule *rule = load_rule(
        ANY "(content:\"a\"; base64_decode:relative; base64_data; content:\"b\"; pkt_data; "
            "content:\"c\"; sid:1;)");
    assert_int_equal(rule->section_count, 2);
    assert_int_equal(rule->sections[1].op_count, 1);
}

TEST(buffers_narrow_protocol_and_direction)
{
    const struct rule *rule =
        load_rule("alert ip any any -> any any (http.uri; content:\"a\"; sid:1;)");
    assert_true(rule->apps == APPS_HTTP && rule->protocol == IP_TCP);
    assert_true(rule->buffers == BUFFER_BIT(BUFFER_HTTP_URI));
    assert_int_equal(rule->directions, DIRECTIONS_TO_SERVER);
    rule = load_rule(ANY "(http.uri; content:\"a\"; http.stat_code; content:\"2\"; sid:1;)");
    assert_int_equal(rule->directions, DIRECTIONS_TO_CLIENT);
    rule = load_rule(ANY "(flow:to_client; http.uri; bsize:1; file.data; content:\"2\"; sid:1;)");
    assert_int_equal(rule->directions, DIRECTIONS_TO_CLIENT);
    rule = load_rule(ANY "(flow:to_server; file.data; content:\"2\"; sid:1;)");
    assert_int_equal(rule->directions, DIRECTIONS_TO_SERVER);

    refused(ANY "(flow:to_client; http.uri; content:\"a\"; sid:1;)", "sent to the server");
    refused(ANY "(flow:to_server; http.stat_code; content:\"2\"; sid:1;)", "sent to the client");
    refused(ANY "(http.uri; content:\"a\"; tls.sni; content:\"b\"; sid:1;)", "another protocol");
    refused("alert udp any any -> any any (http.uri; content:\"a\"; sid:1;)", "transport");
    refused(ANY "(content:\"a\"; http.uri; sid:1;)", "nothing inspects http.uri");
}

TEST(flow_and_protocol_keywords)
{
    const struct rule *rule = load_rule(ANY "(flow:from_server; sid:1;)");
    assert_true(rule->directions == DIRECTIONS_TO_CLIENT && !rule->flags && !rule->facts);
    rule = load_rule(ANY "(flow: Established , no_stream, no_frag; sid:1;)");
    assert_int_equal(rule->facts, FACT_FLOW | FACT_ESTABLISHED | FACT_NOT_REASSEMBLED);
    assert_int_equal(rule->flags, RULE_FLOW_OPTION | RULE_PACKET_ONLY);
    refused(ANY "(flow:to_server,to_client; sid:1;)", "contradicts");
    refused(ANY "(flow:only_stream,no_stream; sid:1;)", "stream only");
    refused(ANY "(flow:sideways; sid:1;)", "\"sideways\"");

    assert_int_equal(load_rule(ANY "(app-layer-protocol:!http; sid:1;)")->apps,
                     APPS_ANY & ~APP_BIT(APP_HTTP1) & ~APP_BIT(APP_HTTP2) & ~APP_BIT(APP_UNKNOWN));
    rule = load_rule(ANY "(app-layer-event:dns.malformed_data; sid:1;)");
    assert_int_equal(rule->apps, APP_BIT(APP_DNS) | apps_called(SLICE("doh2")));
    assert_true(rule->buffers == BUFFER_BIT(BUFFER_APP_EVENT));
    refused(ANY "(app-layer-event:http.no_such_thing; sid:1;)", "no event");
}

TEST(unmet_requirements_are_no_problem)
{
    const struct ruleset *ruleset =
        load(ANY "(requires: version >= 7.0.3 < 8 | >= 9, keyword http.uri; sid:1;)\n" ANY
                 "(from_the_future; requires: version >= 99; sid:2;)\n" ANY
                 "(requires: feature lua; sid:3;)\n");
    assert_int_equal(ruleset->count, 1);
    assert_int_equal(ruleset->unmet_count, 2);
    assert_int_equal(ruleset->problem_count, 0);
    refused(ANY "(requires: version 7; sid:1;)", "expected a version");
}

TEST(problems_have_a_place_and_a_cause)
{
    const struct rule_problem *problem =
        refused("# note\n  " ANY "(sid:1; contnet:\"a\";)", "did you mean \"content\"");
    assert_string_equal(problem->file, "test.rules");
    assert_true(problem->line == 2 && problem->column == 40);
    problem = refused(ANY "(sid:1; \\\n   rev:x;)", "rev: expected a number");
    assert_true(problem->line == 2 && problem->column == 4);
    refused(ANY "(lua:a.lua; sid:1;)", "lua is not supported");
    refused(ANY "(msg:\"a\";)", "needs a sid");
    refused(ANY "(sid:1; sid:2;)", "only one");
    refused(ANY "(msg:\"a\" sid:1;)", "closing quote");
    refused(ANY "(noalert:1; sid:1;)", "takes no value");
    refused(ANY "(sid:1;", "rule's end");
    refused(ANY "(sid:1;\u00a0rev:1;)", "no-break space");
    refused(ANY "(content:\u201ca\u201d; sid:1;)", "curly quote");
    refused(ANY "(sid:1;) x", "follows");
}

TEST(the_higher_revision_stays)
{
    const struct ruleset *ruleset = load(ANY "(sid:1; rev:1;)\n" ANY "(sid:1; rev:2;)\n" ANY
                                             "(sid:1; rev:2;)\n" ANY "(gid:2; sid:1;)\n");
    assert_int_equal(ruleset->count, 2);
    assert_int_equal(ruleset->rules[0]->line, 2);
    assert_int_equal(ruleset->problem_count, 2);
    assert_true(ruleset->problems[0].line == 1 && ruleset->problems[1].line == 3);
}

static void refuse_repeated(const char *option, int count, const char *words)
{
    struct text text = {0};
    text_add_string(&text, ANY "(");
    while (count--)
        text_add_string(&text, option);
    text_format(&text, "sid:1;)%c", 0);
    refused(text.data, words);
    text_free(&text);
}

TEST(rules_have_limits)
{
    refuse_repeated("content:\"a\"; http_uri; ", 600, "at most");
    refuse_repeated("noalert; ", 8000, "at most 65536 bytes");
}

static bool compare(const char *text, struct comparison *comparison)
{
    struct error error;
    struct rule_builder builder = {.error = &error, .dialect = DIALECT_SURICATA};
    return value_comparison(&builder, slice_of_string(text), 255, comparison);
}

TEST(comparisons)
{
    static const struct {
        const char *text;
        struct comparison expected;
    } cases[] = {
        {"5", {5, 5, false}},      {"!= 0x10", {16, 16, true}}, {"<5", {0, 4, false}},
        {">= 5", {5, 255, false}}, {"1 <> 4", {2, 3, false}},   {"1<=>4", {1, 4, false}},
    };
    struct comparison read;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(compare(cases[i].text, &read));
        assert_int_equal(read.least, cases[i].expected.least);
        assert_int_equal(read.most, cases[i].expected.most);
        assert_int_equal(read.negated, cases[i].expected.negated);
    }
    static const char *const wrong[] = {"", "<0", ">255", "256", "1<>2", "4<=>1", "1 2", "-1"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(compare(wrong[i], &read));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_describes_itself),
        cmocka_unit_test(priority_comes_from_the_rule_then_its_class),
        cmocka_unit_test(modifiers_move_the_last_content),
        cmocka_unit_test(naming_a_buffer_again),
        cmocka_unit_test(nothing_continues_decoded_bytes),
        cmocka_unit_test(buffers_narrow_protocol_and_direction),
        cmocka_unit_test(flow_and_protocol_keywords),
        cmocka_unit_test(unmet_requirements_are_no_problem),
        cmocka_unit_test(problems_have_a_place_and_a_cause),
        cmocka_unit_test(the_higher_revision_stays),
        cmocka_unit_test(rules_have_limits),
        cmocka_unit_test(comparisons),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}

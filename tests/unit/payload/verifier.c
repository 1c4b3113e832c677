/* The verifier as the engine sees it: placement, windows, limits, literals, traits and traces. */
#include <pthread.h>
#include <stdlib.h>

#include "numbers/http.h"
#include "probe.h"

static void expect_one_section(const char *options, enum buffer buffer, size_t op_count)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, options);
    assert_int_equal(probe->rule->section_count, 1);
    assert_int_equal(probe->rule->sections[0].buffer, buffer);
    assert_int_equal(probe->rule->sections[0].op_count, op_count);
    probe_free(probe);
}

TEST(steps_follow_a_modified_content)
{
    expect_one_section("pcre:\"/a/V\";", BUFFER_HTTP_USER_AGENT, 1);
    expect_one_section("content:\"a\"; http_uri; byte_test:1,=,1,0,relative; pcre:\"/a/UR\";",
                       BUFFER_HTTP_URI, 3);
    expect_one_section("content:\"a\"; http_uri; base64_decode; base64_data; content:\"b\";",
                       BUFFER_HTTP_URI, 4);
}

TEST(offsets_count_from_the_origin)
{
    struct probe *probe =
        probe_new(DIALECT_SURICATA, "content:\"x\"; offset:10; depth:2; byte_test:1,=,0x78,11;");
    assert_true(probe_matches(probe, SLICE("..x"), 9));
    assert_false(probe_matches(probe, SLICE("..x"), 10));
    probe_free(probe);
    probe = probe_new(DIALECT_SURICATA, "pcre:\"/^x/\";");
    assert_true(probe_matches(probe, SLICE("x"), 0));
    assert_false(probe_matches(probe, SLICE("x"), 1));
    probe_free(probe);
}

/* Tries `count` times `unit`, then `tail`, and gives the counter. */
static uint64_t count_after(const char *options, const char *unit, size_t count, const char *tail,
                            bool matches, enum counter counter)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, options);
    struct text data = {0};
    while (count--)
        text_add_string(&data, unit);
    text_add_string(&data, tail);
    assert_int_equal(probe_matches(probe, text_slice(&data), 0), matches);
    uint64_t value = counter_value(&probe->counters, counter);
    text_free(&data);
    probe_free(probe);
    return value;
}

TEST(nested_retries_try_each_match_once)
{
    const char *options = "content:\"a\"; content:\"a\"; within:999; content:\"a\"; within:999; "
                          "content:\"b\"; within:1;";
    assert_int_equal(count_after(options, "a", 8000, "b", true, COUNTER_VERIFY_RETRY_LIMIT), 0);
}

TEST(limits_are_counted)
{
    const char *retries = "content:\"a\"; pcre:\"/^b/R\";";
    assert_int_equal(count_after(retries, "a", 3000, "b", true, COUNTER_VERIFY_RETRY_LIMIT), 0);
    assert_int_equal(count_after(retries, "a", 9000, "b", false, COUNTER_VERIFY_RETRY_LIMIT), 1);
    assert_int_equal(
        count_after("pcre:!\"/^(a|aa)+$/\";", "a", 60, "b", false, COUNTER_VERIFY_PCRE_LIMIT), 1);
    assert_int_equal(
        count_after("asn1:oversize_length 9;", "\4\1.", 2000, "", false, COUNTER_VERIFY_ASN1_LIMIT),
        1);
}

static void expect_literal(const char *options, size_t index, struct required_literal expected)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, options);
    struct required_literal literals[4];
    size_t count = section_literals(&probe->rule->sections[0], literals, COUNT_OF(literals));
    if (!expected.bytes.length) {
        assert_int_equal(count, index);
    } else {
        assert_true(index < count);
        assert_slice_equal(literals[index].bytes, expected.bytes);
        assert_int_equal(literals[index].least_start, expected.least_start);
        assert_int_equal(literals[index].most_end, expected.most_end);
        assert_int_equal(literals[index].nocase, expected.nocase);
        assert_int_equal(literals[index].at_end, expected.at_end);
        assert_int_equal(literals[index].fast_pattern, expected.fast_pattern);
    }
    probe_free(probe);
}

#define LITERAL(text, least, most, ...)                                                            \
    ((struct required_literal){                                                                    \
        .bytes = SLICE(text), .least_start = (least), .most_end = (most), __VA_ARGS__})

TEST(literals_have_tight_bounds)
{
    expect_literal("content:\"ab\"; depth:4; content:\"c\"; distance:1; within:3;", 1,
                   LITERAL("c", 3, 8));
    expect_literal("content:\"ab\"; isdataat:!1,relative;", 0,
                   LITERAL("ab", 0, UNBOUNDED, .at_end = true));
    expect_literal("http.uri; content:\"ab\"; bsize:2;", 0, LITERAL("ab", 0, 2, .at_end = true));
    expect_literal("content:\"abcd\"; depth:6; fast_pattern:1,2;", 0,
                   LITERAL("bc", 1, 5, .fast_pattern = true));
    expect_literal("pcre:\"/^a+(b|c)d\\x2ee\\.fg?/i\";", 0,
                   LITERAL("d.e.f", 0, UNBOUNDED, .nocase = true));
}

TEST(doubtful_literals_are_left_out)
{
    static const char *const cases[] = {
        "content:!\"abc\";",   "base64_decode; base64_data; content:\"abc\";",
        "pcre:!\"/abc/\";",    "pcre:\"/abc|d/\";",
        "pcre:\"/(?i)abc/\";", "pcre:\"/a b c/x\";",
        "pcre:\"/[]abc]/\";",  "pcre:\"/[[:digit:]abc]/\";",
        "pcre:\"/a{1000}/\";", "pcre:\"/\\101bc/\";",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_literal(cases[i], 0, (struct required_literal){0});
}

static struct section_traits traits_of(const char *options)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, options);
    struct section_traits traits = section_traits(&probe->rule->sections[0]);
    probe_free(probe);
    return traits;
}

TEST(traits)
{
    struct section_traits plain = traits_of("content:\"abc\"; nocase;");
    assert_true(plain.single_literal && !plain.anchored && !plain.has_depth && !plain.needs_end);
    assert_int_equal(plain.least_length, 3);
    assert_int_equal(plain.most_length, UNBOUNDED);
    struct section_traits placed = traits_of("content:\"abc\"; depth:5;");
    assert_true(!placed.single_literal && placed.anchored && placed.has_depth);
    struct section_traits expression = traits_of("pcre:\"/^a$/\";");
    assert_true(expression.anchored && !expression.has_depth && expression.needs_end);
    assert_false(traits_of("content:\"a\"; pcre:\"/^b/R\";").anchored);
    assert_false(traits_of("pcre:\"/[^a]/\";").anchored);
    assert_true(traits_of("content:\"a\"; content:!\"b\";").needs_end);
}

static uint64_t identity_of(const char *options)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, options);
    uint64_t identity = transforms_identity(probe->rule->sections[0].transforms);
    probe_free(probe);
    return identity;
}

TEST(chains_are_told_apart)
{
    uint64_t chain = identity_of("http.uri; xor:\"0a\"; to_md5; bsize:1;");
    assert_int_equal(chain, identity_of("http.host; xor:\"0A\"; to_md5; bsize:2;"));
    assert_int_not_equal(chain, identity_of("http.uri; xor:\"0b\"; to_md5; bsize:1;"));
    assert_int_not_equal(chain, identity_of("http.uri; to_md5; xor:\"0a\"; bsize:1;"));
    assert_int_equal(identity_of("http.uri; bsize:1;"), 0);
}

TEST(a_trace_tells_the_furthest_attempt)
{
    struct probe *probe =
        probe_new(DIALECT_SURICATA,
                  "content:\"a\"; content:\"bb\"; within:2; content:\"c\"; distance:1; within:2;");
    const struct section *section = &probe->rule->sections[0];
    struct section_trace trace;
    assert_false(section_trace(section, probe->verifier, SLICE("a.abb....a"), 0, &trace));
    assert_int_equal(trace.passed, 2);
    assert_int_equal(trace.cursor, 5);
    assert_memory_equal(trace.matched, ((struct step_range[]){{2, 3}, {3, 5}}),
                        2 * sizeof(struct step_range));
    assert_int_equal(trace.searched.start, 6);
    assert_int_equal(trace.searched.end, 8);
    assert_true(section_trace(section, probe->verifier, SLICE("abb.c"), 0, &trace));
    assert_int_equal(trace.passed, 3);
    assert_int_equal(trace.matched[2].start, 4);
    probe_free(probe);
}

static void *match_in_thread(void *section)
{
    struct counters *counters = must_allocate(1, sizeof *counters);
    struct verifier *verifier = verifier_new(counters);
    bool matches = section_matches(section, verifier, SLICE("xaab"), 0);
    verifier_free(verifier);
    free(counters);
    return matches ? section : NULL;
}

TEST(threads_may_be_first_to_use_an_expression_together)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, "pcre:\"/a+b/\";");
    struct section section = probe->rule->sections[0];
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, match_in_thread, &section), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    probe_free(probe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_follow_a_modified_content),
        cmocka_unit_test(offsets_count_from_the_origin),
        cmocka_unit_test(nested_retries_try_each_match_once),
        cmocka_unit_test(limits_are_counted),
        cmocka_unit_test(literals_have_tight_bounds),
        cmocka_unit_test(doubtful_literals_are_left_out),
        cmocka_unit_test(traits),
        cmocka_unit_test(chains_are_told_apart),
        cmocka_unit_test(a_trace_tells_the_furthest_attempt),
        cmocka_unit_test(threads_may_be_first_to_use_an_expression_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

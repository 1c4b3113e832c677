/* A filter rules out only what PCRE2 would not match. */
#include <stdlib.h>

#include "../rules/loading.h"
#include "chance.h"
#include "sounder/expression_filter.h"
#include "sounder/verify.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

extern const struct matcher matcher_aho_corasick;

static bool passes(struct literal_table *filter, struct slice data)
{
    hit_list hits = {0};
    void *scratch = matcher_aho_corasick.new_scratch(&filter, 1);
    matcher_aho_corasick.scan(scratch, &(struct scan){.table = filter, .data = data}, 1, &hits);
    matcher_aho_corasick.free_scratch(scratch);
    free(hits.items);
    return hits.count;
}

/* With `exact`, it leaves out all that a filter only approximates. */
static void add_pattern(struct text *pattern, uint64_t *chance, unsigned depth, bool exact)
{
    static const char *const atoms[] = {
        "a",     "b",    "B",    "1",      " ",       ".",       "\\d",           "\\D",
        "\\s",   "\\S",  "\\w",  "\\W",    "\\n",     "\\x41",   "\\x{62}",       "\\0",
        "\\012", "\\-",  "]",    "[ab]",   "[^a]",    "[^B\\n]", "[A-b]",         "[]a]",
        "[^]1]", "[a-]", "[-1]", "[\\s1]", "[^\\W1]", "\\xe1",   "[\\x00-\\x20]", "[1-9-a]"};
    static const char *const oddities[] = {"^",     "$",    "\\b",         "\\B",     "\\z", "\\1",
                                           "\\h",   "(?i)", "[[:alpha:]]", "\\Qa\\E", "{",   "\\K",
                                           "a{,2}", "\\R",  "[\\b]",       "(?#a)",   "\\x", "\\N"};
    /* The exact ones come first. */
    static const char *const groups[] = {"(", "(?:", "(?>", "(?=", "(?!", "(?<!", "(?s:"};
    static const char *const repeats[] = {"*",  "+",  "?",  "{2}", "{0,2}", "{2,}",   "{0}",
                                          "*?", "++", "?+", "{5}", "{33}",  "{1,40}", "{4,9}+"};
    for (size_t left = 1 + below(chance, 3); left; left--) {
        if (depth && !below(chance, 4)) {
            text_add_string(pattern, groups[below(chance, exact ? 2 : COUNT_OF(groups))]);
            add_pattern(pattern, chance, depth - 1, exact);
            text_add_char(pattern, ')');
        } else {
            bool odd = !exact && !below(chance, 6);
            text_add_string(pattern, odd ? ONE_OF(chance, oddities) : ONE_OF(chance, atoms));
        }
        if (!below(chance, 3))
            text_add_string(pattern, repeats[below(chance, exact ? 8 : COUNT_OF(repeats))]);
        if (left > 1 && !below(chance, 5))
            text_add_char(pattern, '|');
    }
}

struct score {
    size_t filters, matched, ruled_out;
};

static void try_subjects(uint64_t *chance, struct slice pattern, const pcre2_code *code,
                         struct literal_table *filter, bool exact, struct score *tally)
{
    static const uint8_t alphabet[] = {'a', 'a', 'b',  'A',  'B',  '1', '_',  ' ',
                                       ']', '-', '\n', '\r', '\v', 0,   0xe1, 0xc1};
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    for (size_t round = 0; round < 40; round++) {
        uint8_t subject[48];
        size_t length = below(chance, round % 8 ? 8 : sizeof subject);
        for (size_t at = 0; at < length; at++)
            subject[at] =
                at && below(chance, length) > 6 ? subject[at - 1] : ONE_OF(chance, alphabet);
        /* A rule may try the expression on any part of the buffer. */
        size_t skip = exact ? 0 : below(chance, length / 2 + 1);
        size_t kept = length - skip - (exact ? 0 : below(chance, length / 2 + 1));
        int result = pcre2_match(code, subject + skip, kept, 0, 0, match, NULL);
        bool passed = passes(filter, slice_of(subject, length));
        if (passed ? exact && result == PCRE2_ERROR_NOMATCH : result >= 0)
            fail_msg("/%.*s/ on \"%.*s\"", SLICE_FORMAT(pattern), (int)length, subject);
        tally->matched += result >= 0;
        tally->ruled_out += !passed;
    }
    pcre2_match_data_free(match);
}

static void try_patterns(uint64_t chance, bool exact)
{
    struct score tally = {0};
    struct text pattern = {0};
    for (size_t round = 0; round < 1500; round++) {
        pattern.length = 0;
        add_pattern(&pattern, &chance, 2, exact);
        bool nocase = below(&chance, 2), dot_all = below(&chance, 2);
        uint32_t options = (nocase ? PCRE2_CASELESS : 0) | (dot_all ? PCRE2_DOTALL : 0) |
                           (below(&chance, 2) ? PCRE2_MULTILINE : 0);
        int problem = 0;
        size_t offset = 0;
        struct slice text = text_slice(&pattern);
        pcre2_code *code = pcre2_compile(text.data, text.length, options, &problem, &offset, NULL);
        struct literal_table *filter = code ? expression_filter_new(text, nocase, dot_all) : NULL;
        if (filter)
            try_subjects(&chance, text, code, filter, exact, &tally);
        tally.filters += filter != NULL;
        expression_filter_free(filter);
        pcre2_code_free(code);
    }
    text_free(&pattern);
    assert_true(tally.filters > 500 && tally.matched > 3000 && tally.ruled_out > 3000);
}

TEST(a_filter_passes_all_that_pcre2_matches)
{
    try_patterns(1, false);
}

TEST(a_filter_of_a_plain_expression_passes_nothing_else)
{
    try_patterns(2, true);
}

TEST(what_is_beyond_the_subset_has_no_filter)
{
    static const char *const patterns[] = {
        "(a)\\1",   "(?i)a",  "[[:alpha:]]", "a(*ACCEPT)b",   "a*",
        "(a)(?1)b", "\\p{L}", "a{,2}b",      "a...........b", "((((a{9}){9}){9}){9}){9}"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        assert_null(expression_filter_new(slice_of_string(patterns[i]), false, false));
}

TEST(a_count_that_takes_too_many_states_is_loosened)
{
    struct literal_table *filter = expression_filter_new(SLICE("a.{20}b"), false, false);
    assert_true(passes(filter, SLICE("a12345678901234567890b")));
    assert_true(passes(filter, SLICE("a1234b")));
    assert_false(passes(filter, SLICE("a12b")));
    expression_filter_free(filter);
}

static struct literal_table *filter_of(const char *options)
{
    struct text text = {0};
    text_format(&text, ANY "(%s sid:1;)%c", options, '\0');
    const struct rule *rule = load_rule(text.data);
    text_free(&text);
    return section_filter_new(&rule->sections[0]);
}

TEST(a_rule_has_a_filter_only_for_an_expression_that_its_buffer_must_match)
{
    struct literal_table *filter = filter_of("pcre:!\"/z/\"; pcre: \"/a\\/.\\;b/Ris\" ;");
    assert_true(passes(filter, SLICE("..A/\n;B..")));
    assert_false(passes(filter, SLICE("..a/;b z")));
    expression_filter_free(filter);
    filter = filter_of("pcre:\"m#a/b#\";");
    assert_true(passes(filter, SLICE("..a/b..")));
    assert_false(passes(filter, SLICE("..ab..")));
    expression_filter_free(filter);
    assert_null(filter_of("pcre:!\"/ab/\";"));
    assert_null(filter_of("pcre:\"/a b/x\";"));
    assert_null(filter_of("pcre:\"/^ab/\";"));
    assert_null(filter_of("content:\"pcre:\\\"/ab/\";"));
    assert_null(filter_of("base64_decode; base64_data; pcre:\"/ab/\";"));
    assert_null(filter_of("file.data; strip_whitespace; pcre:\"/ab/\";"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_passes_all_that_pcre2_matches),
        cmocka_unit_test(a_filter_of_a_plain_expression_passes_nothing_else),
        cmocka_unit_test(what_is_beyond_the_subset_has_no_filter),
        cmocka_unit_test(a_count_that_takes_too_many_states_is_loosened),
        cmocka_unit_test(a_rule_has_a_filter_only_for_an_expression_that_its_buffer_must_match),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}

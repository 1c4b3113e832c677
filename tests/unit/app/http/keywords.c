/* The keywords of HTTP and files, from a rule's text to a verdict on a buffer. */
#include <sys/stat.h>

#include "../../config/scratch.h"
#include "../../rules/loading.h"
#include "numbers/http.h"
#include "sounder/verify.h"

#define RULE(options) ANY "(" options "; sid:1;)"
#define SIZE(two_bytes, state) SLICE("\0\0\0\0\0\0" two_bytes state)
#define CLOSED "\1"
#define TRUNCATED "\2"
#define FRAME(type, payload) SLICE("\0\0\0" type "\0\0\0\0\0" payload)

static bool rule_matches(const struct rule *rule, struct slice buffer)
{
    struct counters counters = {0};
    struct verifier *verifier = verifier_new(&counters);
    verifier_start(verifier, &(struct sighting){0});
    bool matched = section_matches(rule->sections, verifier, buffer, 0);
    verifier_free(verifier);
    return matched;
}

static bool matches(const char *rule, struct slice buffer)
{
    return rule_matches(load_rule(rule), buffer);
}

static enum buffer buffer_of(struct slice rule, enum dialect dialect)
{
    const struct ruleset *set = load_bytes(rule, dialect);
    assert_int_equal(set->count, 1);
    return set->rules[0]->sections[0].buffer;
}

TEST(urilen_follows_the_dialect)
{
    assert_int_equal(buffer_of(SLICE(RULE("urilen:3")), DIALECT_SURICATA), BUFFER_HTTP_URI);
    assert_int_equal(buffer_of(SLICE(RULE("urilen:3")), DIALECT_SNORT2), BUFFER_HTTP_URI_RAW);
    assert_int_equal(buffer_of(SLICE(RULE("urilen:3, norm")), DIALECT_SNORT2), BUFFER_HTTP_URI);
    assert_true(matches(RULE("urilen:>2,raw"), SLICE("/ab")));
    assert_false(matches(RULE("urilen:>3"), SLICE("/ab")));
    refused(RULE("urilen:3,both"), "norm or raw");
}

TEST(a_response_body_is_the_file_of_an_http_response)
{
    const struct rule *rule = load_rule(RULE("http.response_body; content:\"a\""));
    assert_true(rule->buffers == BUFFER_BIT(BUFFER_FILE_DATA));
    assert_int_equal(rule->sections[0].buffer, BUFFER_FILE_DATA);
    assert_int_equal(rule->directions, DIRECTIONS_TO_CLIENT);
    assert_int_equal(rule->apps, APPS_HTTP);
    const char *mixed = RULE("file.data; content:\"a\"; pcre:\"/^b/QR\"; content:\"c\"; within:1");
    assert_true(matches(mixed, SLICE("abc")));
    assert_false(matches(mixed, SLICE("acb")));
}

TEST(frames_are_tested_by_type)
{
    assert_true(matches(RULE("http2.frametype:GOAWAY"), FRAME("\7", "")));
    assert_false(matches(RULE("http2.frametype:PING"), FRAME("\7", "")));
    assert_true(matches(RULE("http2.errorcode:CANCEL"), FRAME("\3", "\0\0\0\x08")));
    assert_false(matches(RULE("http2.errorcode:CANCEL"), FRAME("\7", "\0\0\0\x08\0\0\0\0")));
    assert_true(matches(RULE("http2.window:>255"), FRAME("\x08", "\0\0\1\0")));
    assert_true(matches(RULE("http2.priority:9"), FRAME("\2", "\0\0\0\0\x09")));
    struct slice settings = FRAME("\4", "\0\1\0\0\0\0\0\2\0\0\0\1");
    assert_true(matches(RULE("http2.settings:SETTINGS_ENABLE_PUSH"), settings));
    assert_false(matches(RULE("http2.settings:SETTINGS_ENABLE_PUSH=0"), settings));
    refused(RULE("http2.frametype:PONG"), "one of");
}

TEST(names_ignore_case)
{
    assert_true(matches(RULE("filename:\"R.p\""), SLICE("/r.PDF")));
    assert_true(matches(RULE("fileext:\"pdf\""), SLICE("/r.PDF")));
    assert_false(matches(RULE("fileext:\"df\""), SLICE("/r.PDF")));
    assert_true(matches(RULE("fileext:!\"pdf\""), SLICE("/r.pdf.exe")));
}

TEST(a_cut_file_has_only_a_least_size)
{
    assert_true(matches(RULE("filesize:1KB"), SIZE("\4\0", CLOSED)));
    assert_true(matches(RULE("filesize:1000<>2 KiB"), SIZE("\4\0", CLOSED)));
    assert_true(matches(RULE("filesize:>1000"), SIZE("\4\0", TRUNCATED)));
    assert_false(matches(RULE("filesize:<1mb"), SIZE("\4\0", TRUNCATED)));
    refused(RULE("filesize:1xb"), "expected");
}

TEST(digests_come_from_lists)
{
    struct slice listed = SLICE("0123456789012345");
    scratch_write("good", SLICE("# sums\n\n30313233343536373839303132333435  a.exe\r\n"));
    scratch_write("bad", SLICE("\n3031\n"));
    assert_true(matches(RULE("filemd5:good"), listed));
    assert_false(matches(RULE("filemd5:good"), SLICE("0123456789012346")));
    assert_false(matches(RULE("filemd5:!good"), listed));
    scratch_write("mixed", SLICE("3031\n\"30313233343536373839303132333435\",a.exe\n"));
    assert_true(matches(RULE("filemd5:mixed"), listed));
    refused(RULE("filemd5:bad"), "bad:2: expected 32");
    refused(RULE("filesha1:good"), "expected 40");
    refused(RULE("filesha256:none"), "cannot read");

    assert_int_equal(mkdir("rules", 0700), 0);
    scratch_write("rules/a.rules", SLICE(RULE("filemd5:good")));
    struct error error;
    const struct ruleset *set = load_paths((const char *[]){"rules/a.rules"}, 1,
                                           (const char *[]){"default-rule-path=.", NULL}, &error);
    assert_int_equal(set->count, 1);
    assert_true(rule_matches(set->rules[0], listed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urilen_follows_the_dialect),
        cmocka_unit_test(a_response_body_is_the_file_of_an_http_response),
        cmocka_unit_test(frames_are_tested_by_type),
        cmocka_unit_test(names_ignore_case),
        cmocka_unit_test(a_cut_file_has_only_a_least_size),
        SCRATCH_TEST(digests_come_from_lists),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}

/* What each keyword means: for every rule, one buffer that matches and one that nearly does. */
#include "numbers/dcerpc.h"
#include "probe.h"

static void expect_in(enum dialect dialect, const char *options, struct slice hit,
                      struct slice miss)
{
    struct probe *probe = probe_new(dialect, options);
    if (!probe_matches(probe, hit, 0))
        fail_msg("%s does not match \"%.*s\"", options, SLICE_FORMAT(hit));
    if (probe_matches(probe, miss, 0))
        fail_msg("%s matches \"%.*s\"", options, SLICE_FORMAT(miss));
    probe_free(probe);
}

#define EXPECT(options, hit, miss) expect_in(DIALECT_SURICATA, options, SLICE(hit), SLICE(miss))
#define SNORT2(options, hit, miss) expect_in(DIALECT_SNORT2, options, SLICE(hit), SLICE(miss))
#define SNORT3(options, hit, miss) expect_in(DIALECT_SNORT3, options, SLICE(hit), SLICE(miss))

TEST(content)
{
    EXPECT("content:\"a|00 3B|\\;\\\"\\\\\";", "xa\0;;\"\\", "xa\0;;\"");
    EXPECT("content:\"a@\"; nocase;", "A@", "A`");
    EXPECT("content:!\"a\";", "", "a");
    EXPECT("content:\"ab\"; offset:1; depth:3;", "..ab", "ab.ab");
    EXPECT("content:\"a\"; content:\"b\"; distance:1; within:2;", "a..b", "ab..b");
    EXPECT("content:\"a\"; content:\"b\"; distance:-3; within:1;", "b.a", ".ba");
    EXPECT("content:\"a\"; content:\"b\"; distance:-4; within:1;", "b..a", "a.b");
    EXPECT("content:\"a\"; startswith; endswith;", "a", "aa");
    EXPECT("content:\"a\"; endswith;", "aba", "ab");
    EXPECT("content:!\"a\"; endswith;", "ab", "aba");
    EXPECT("content:\"a\"; content:\"b\"; within:1;", "a.a.ab", "a.a.b");
    EXPECT("content:\"a\"; content:!\"b\"; distance:0;", "aba", "abab");
    EXPECT("content:\"a\"; fast_pattern:only;", "a", "A");
    SNORT2("content:\"a\"; fast_pattern:only;", "A", "b");
    SNORT3("content:\"ab\",nocase,depth 3;", ".AB", "..ab");
}

TEST(only_snort_retries_past_a_test_that_is_not_relative)
{
    const char *options = "content:\"a\"; isdataat:1; byte_test:1,=,0x62,0,relative;";
    EXPECT(options, "ab", "a.ab");
    SNORT2(options, "a.ab", "a.a.");
}

TEST(pcre)
{
    EXPECT("pcre:\"/^a.b$/smi\";", "x\nA\nb\ny", "xa.b");
    EXPECT("pcre:\"/a$/E\";", "a", "a\n");
    EXPECT("pcre:\"/a b/xA\";", "ab", ".ab");
    EXPECT("pcre:\"/a+/G\"; content:\"a\"; within:1;", "aa", "a.a");
    EXPECT("pcre:!\"/a/\";", "", "a");
    EXPECT("pcre:/a\\;/;", "a;", "a");
    EXPECT("content:\"a\"; pcre:\"/^\\d/R\";", "a.a1", "1a.1");
    EXPECT("pcre:\"/\\d/\"; content:\"x\"; within:1;", "1.2x", "1.2.x");
    EXPECT("pcre:\"/a*/\"; content:\"x\"; within:1;", "..x", "...");
    SNORT2("pcre:\"m#a/b#i\";", "A/B", "ab");
}

TEST(lengths)
{
    EXPECT("isdataat:2;", "abc", "ab");
    EXPECT("content:\"a\"; isdataat:2,relative;", "abc", "ab");
    SNORT2("content:\"a\"; isdataat:2,relative;", "abcd", "abc");
    EXPECT("content:\"a\"; isdataat:!1,relative;", "aba", "ab");
    SNORT2("content:\"a\"; isdataat:!1,relative;", "ab", "abc");
    EXPECT("http.uri; bsize:0;", "", "a");
    EXPECT("http.uri; bsize:1<>3;", "ab", "abc");
    SNORT3("content:\"a\"; bufferlen:2,relative;", ".abc", ".ab");
    EXPECT("entropy:value > 1.5;", "abcd", "aabc");
    EXPECT("entropy:offset 1, bytes 2, value 1;", "aabb", "abba");
}

TEST(byte_test)
{
    EXPECT("byte_test:2,=,0x0102,1;", ".\1\2", ".\1");
    EXPECT("byte_test:2,=,0x0102,0,little;", "\2\1", "\1\2");
    EXPECT("byte_test:2,=,0x0102,0,dce;", "\2\1", "\1\2");
    EXPECT("byte_test:8,>,0xfffffffffffffffe,0;", "\xff\xff\xff\xff\xff\xff\xff\xff",
           "\xff\xff\xff\xff\xff\xff\xff\xfe");
    EXPECT("byte_test:1,!&,2,0;", "\1", "\3");
    EXPECT("byte_test:1,!,2,0;", "\1", "\2");
    EXPECT("byte_test:1,=,3,0,bitmask 0x30;", "\x3f", "\x2f");
    EXPECT("byte_test:3,<=,12,0,string,dec;", "12x", "x12");
    EXPECT("byte_test:0,=,255,0,string,hex;", "0xff.", "fff");
    EXPECT("content:\"a\"; byte_test:1,=,1,-2,relative;", "a\1a", "a\1");
}

TEST(byte_jump)
{
    EXPECT("byte_jump:1,0; content:\"x\"; within:1;", "\2..x", "\2.x.");
    EXPECT("byte_jump:1,0;", "\2..", "\3..");
    EXPECT("byte_jump:1,0,align; content:\"x\"; within:1;", "\1....x", "\1.x...");
    EXPECT("byte_jump:1,0,multiplier 2,post_offset -1; content:\"x\"; within:1;", "\1.x.", "\1..x");
    EXPECT("byte_jump:1,1,from_beginning; content:\"x\"; within:1;", ".\2x..", ".\2..x");
    EXPECT("byte_jump:0,0,from_end,post_offset -2; content:\"x\"; within:1;", "..x.", "...x");
    EXPECT("byte_jump:4,0,string,dec; content:\"x\"; within:1;", "2..x", "2.....x");
    EXPECT("byte_jump:8,0;", "\0\0\0\0\0\0\0\0", "\xff\xff\xff\xff\xff\xff\xff\xff");
}

TEST(variables)
{
    EXPECT("byte_extract:1,0,n; byte_math:bytes 1, offset 1, oper /, rvalue n, result m;", "\1\4",
           "\0\4");
    EXPECT("byte_extract:1,0,n; content:\"x\"; offset:n; depth:1;", "\2.x", "\2x.x");
    EXPECT("byte_extract:1,0,n; content:\"x\"; within:n;", "\2.x", "\2..x");
    SNORT2("byte_extract:1,0,n; content:\"x\"; distance:n; within:1;", "\1.x", "\1..x");
    EXPECT("byte_extract:1,0,n; content:\"x\"; distance:n; within:1;", "\1...x", "\1....x");
    EXPECT("byte_extract:1,0,n,multiplier 3,align 4; isdataat:n;", "\1....", "\1...");
    EXPECT("byte_extract:1,0,n; byte_jump:n,0,relative; isdataat:!1,relative;", "\2\0\1.",
           "\1\0\1.");
    EXPECT("content:\"a\"; byte_extract:1,0,n,relative; content:\"b\"; distance:0; "
           "byte_test:1,=,n,0,relative;",
           "a1b2b1", "a1b2b3");
    EXPECT("byte_math:bytes 1, offset 0, oper <<, rvalue 2, result n, string dec; "
           "byte_test:1,=,n,0,relative;",
           "2\x08", "2\x04");
    SNORT2("byte_math:bytes 2, offset 0, oper -, rvalue 1, result n, endian little; "
           "byte_test:1,=,n,2;",
           "\5\0\4", "\5\0\5");
}

TEST(base64)
{
    EXPECT("content:\"=\"; base64_decode:relative; base64_data; content:\"abcd\"; startswith;",
           "k=YWJjZA==", "k=!YWJjZA");
    EXPECT("base64_decode:bytes 4, offset 1; base64_data; content:\"c\"; endswith;", ".YWJjZA",
           "YWJjZA");
    EXPECT("content:\"k=\"; http_uri; base64_decode:relative; base64_data; content:\"abc\";",
           "k=YWJj", "k=abc");
    EXPECT("base64_decode; base64_data; content:\"abc\"; pkt_data; content:\"!\";", "YWJj!",
           "YWJjIQ");
    SNORT2("base64_decode; base64_data; content:\"abc\";", "YW\r\n Jj", "YW\r\nJj");
}

TEST(ber)
{
    EXPECT("asn1:oversize_length 2;", "\4\3abc", "\4\3ab");
    SNORT2("asn1:oversize_length 2;", "\4\x82\1\0", "\4\2ab");
    EXPECT("asn1:bitstring_overflow, absolute_offset 1;", ".\x30\3\3\1\x09", ".\x30\3\3\1\x08");
    SNORT2("content:\"x\"; asn1:double_overflow relative_offset 1;", "x.\x09\x82\1\1\1",
           "x.\x09\x82\1\1\x80");
    SNORT3("ber_data:0x30; ber_skip:1,optional; ber_skip:2; content:\"x\",within 1;",
           "\x30\4\2\1.x", "\x30\4\3\1.x");
}

static void expect_transform(const char *transforms, struct slice input, struct slice expected)
{
    struct text options = {0};
    text_format(&options, "http.uri; %s content:\"x\";", transforms);
    text_add_char(&options, '\0');
    struct probe *probe = probe_new(DIALECT_SURICATA, options.data);
    struct arena scratch = {0};
    struct slice result;
    assert_true(transforms_apply(probe->rule->sections[0].transforms, probe->verifier, input,
                                 &scratch, &result));
    assert_slice_equal(result, expected);
    arena_free(&scratch);
    text_free(&options);
    probe_free(probe);
}

#define TRANSFORM(transforms, input, output)                                                       \
    expect_transform(transforms, SLICE(input), SLICE(output))

TEST(transforms)
{
    TRANSFORM("dotprefix;", "a.b", ".a.b");
    TRANSFORM("url_decode;", "%41+%zz%4", "A %zz%4");
    TRANSFORM("url_decode; to_lowercase;", "@%41", "@a");
    TRANSFORM("to_uppercase;", "a{z", "A{Z");
    TRANSFORM("strip_whitespace;", " a\t\r\nb ", "ab");
    TRANSFORM("compress_whitespace;", "a\t b  ", "a\tb ");
    TRANSFORM("header_lowercase;", "A: B:C\r\nD: E", "a: B:C\r\nd: E");
    TRANSFORM("strip_pseudo_headers;", ":a: b\r\nc: d\r\n:e: f", "c: d\r\n");
    TRANSFORM("to_md5;", "abc", "\x90\x01\x50\x98\x3c\xd2\x4f\xb0\xd6\x96\x3f\x7d\x28\xe1\x7f\x72");
    TRANSFORM("pcrexform:\"=(\\d+)\";", "a=12&", "12");
    TRANSFORM("pcrexform:\"=(\\d+)\";", "a=b", "a=b");
    TRANSFORM("xor:\"2001\";", "ABC", "aCc");
    TRANSFORM("from_base64:offset 1, mode rfc2045;", "AYW Jj", "abc");
    EXPECT("http.uri; to_sha1; content:\"|a9 99 3e 36|\"; bsize:20;", "abc", "abd");
    EXPECT("http.uri; to_sha256; content:\"|ba 78 16 bf|\"; bsize:32;", "abc", "abd");
    EXPECT("http.uri; from_base64:mode strict; content:\"a\";", "YQ==", "YQ=!");
}

TEST(bad_options_are_refused_with_a_cause)
{
    static const char *const cases[][2] = {
        {"content:\"\";", "from 1 to"},
        {"content:\"|4|\";", "odd number"},
        {"content:\"|4g|\";", "not a hexadecimal"},
        {"content:\"a|41\";", "not closed"},
        {"content:\"\\n\";", "unknown escape"},
        {"nocase;", "needs a content"},
        {"content:\"ab\"; depth:1;", "less than"},
        {"content:\"a\"; depth:1; depth:2;", "already"},
        {"content:\"a\"; depth:1; distance:2;", "either"},
        {"content:\"a\"; offset:n;", "no earlier"},
        {"content:\"a\"; offset:18446744073709551615;", "from 0 to"},
        {"content:\"ab\"; fast_pattern:1,2;", "beyond"},
        {"pcre:\"/(/\";", "parenthesis"},
        {"pcre:\"/(*UTF)a/\";", "UTF"},
        {"pcre:\"/a/z\";", "unknown flag"},
        {"pcre:\"/a/UP\";", "two buffers"},
        {"byte_test:9,=,1,0;", "from 1 to 8"},
        {"byte_test:1,+,1,0;", "unknown operator"},
        {"byte_test:1,=,1,0,align;", "unknown option"},
        {"byte_math:bytes 1, offset 0, oper /, rvalue 0, result n;", "from 1 to"},
        {"content:\"a\"; http.uri; byte_extract:1,0,n; pkt_data; isdataat:n;", "inspected later"},
        {"base64_data; content:\"a\";", "needs a base64_decode"},
        {"to_md5; content:\"a\";", "sticky buffer"},
        {"http.uri; pcrexform:\"a\"; content:\"a\";", "one capturing group"},
        {"http.uri; xor:\"1\"; content:\"a\";", "pairs"},
        {"http.referer; absent:or_else;", "needs another option"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe *probe = probe_try(DIALECT_SURICATA, cases[i][0]);
        const char *cause = probe->rule ? "it loads" : probe->ruleset->problems[0].cause;
        if (!strstr(cause, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], cause);
        probe_free(probe);
    }
}

TEST(dce_follows_the_message)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, "byte_test:2,=,1,0,dce;");
    struct field order = {.value = SLICE("\0"), .buffer = BUFFER_BYTE_ORDER};
    struct message message = {
        .fields = &order, .count = 1, .present = BUFFER_BIT(BUFFER_BYTE_ORDER)};
    probe->sighting = &(struct sighting){.message = &message};
    assert_true(probe_matches(probe, SLICE("\0\1"), 0));
    order.value = SLICE("\1");
    assert_false(probe_matches(probe, SLICE("\0\1"), 0));
    probe_free(probe);
}

TEST(ftpbounce_compares_with_the_sender)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, "ftpbounce;");
    struct flow_key key = {.addresses = {{0, 0x0a000001}, {0, 0x0a000002}}, .ip_version = 4};
    probe->sighting = &(struct sighting){.key = &key, .side = 1};
    assert_true(probe_matches(probe, SLICE("NOOP\r\nport 10,0,0,1,4,1\r\n"), 0));
    assert_false(probe_matches(probe, SLICE("PORT 10,0,0,2,4,1\r\n"), 0));
    assert_false(probe_matches(probe, SLICE("PORT 10,0,0,300,4,1\r\n"), 0));
    probe_free(probe);
}

TEST(rpc_reads_a_call)
{
    struct probe *probe = probe_new(DIALECT_SURICATA, "rpc:7,*,3;");
    uint8_t call[24] = {[11] = 2, [15] = 7, [19] = 9, [23] = 3};
    struct packet packet = {.frame = call, .payload_length = sizeof call};
    struct flow_key key = {.protocol = IP_UDP};
    struct sighting sighting = {.packet = &packet, .key = &key};
    const struct test *test = &probe->rule->tests[0];
    assert_true(test->passes(test->data, &sighting));
    call[23] = 4;
    assert_false(test->passes(test->data, &sighting));
    call[23] = 3;
    call[7] = 1;
    assert_false(test->passes(test->data, &sighting));
    probe_free(probe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(content),
        cmocka_unit_test(only_snort_retries_past_a_test_that_is_not_relative),
        cmocka_unit_test(pcre),
        cmocka_unit_test(lengths),
        cmocka_unit_test(byte_test),
        cmocka_unit_test(byte_jump),
        cmocka_unit_test(variables),
        cmocka_unit_test(base64),
        cmocka_unit_test(ber),
        cmocka_unit_test(transforms),
        cmocka_unit_test(bad_options_are_refused_with_a_cause),
        cmocka_unit_test(dce_follows_the_message),
        cmocka_unit_test(ftpbounce_compares_with_the_sender),
        cmocka_unit_test(rpc_reads_a_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

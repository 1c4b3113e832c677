#include "sounder/settings.h"

#include <sys/stat.h>

#include "scratch.h"
#include "sounder/catalog.h"

static struct settings *load(const char *yaml)
{
    scratch_write("s.yaml", slice_of_string(yaml));
    struct settings *settings = settings_new();
    struct error error;
    if (!settings_read_file(settings, "s.yaml", &error))
        fail_msg("%s", error.text);
    return settings;
}

static void assert_refused(struct slice yaml, const char *part)
{
    scratch_write("s.yaml", yaml);
    struct settings *settings = settings_new();
    struct error error;
    assert_false(settings_read_file(settings, "s.yaml", &error));
    assert_mentions(error.text, part);
    settings_free(settings);
}

static const struct setting *find(const struct settings *settings, const char *key)
{
    return setting_find(settings_root(settings), key);
}

static const char *text_at(const struct settings *settings, const char *key)
{
    const char *text = setting_text(find(settings, key));
    return text ? text : "(none)";
}

static void assign(struct settings *settings, const char *assignment)
{
    struct error error;
    if (!settings_assign(settings, assignment, &error))
        fail_msg("%s", error.text);
}

TEST(maps_merge_over_the_defaults_and_lists_replace_them)
{
    struct settings *settings = load("vars:\n  address-groups: {HOME_NET: any}\n  port-groups:\n"
                                     "outputs:\n  - syslog: {enabled: yes}\n");
    assert_string_equal(text_at(settings, "vars.address-groups.HOME_NET"), "any");
    assert_string_equal(text_at(settings, "vars.address-groups.EXTERNAL_NET"), "!$HOME_NET");
    assert_string_equal(text_at(settings, "vars.port-groups.HTTP_PORTS"), "80");
    assert_string_equal(text_at(settings, "outputs.0.syslog.enabled"), "yes");
    assert_null(find(settings, "outputs.0.eve-log"));
    assert_null(find(settings, "outputs.1"));
    settings_free(settings);
}

TEST(assignments_reach_into_lists)
{
    struct settings *settings = load("");
    assign(settings, "outputs.0.eve-log.types.1=http");
    assign(settings, "outputs.0.eve-log.types.0.alert.payload = yes");
    assign(settings, "outputs.1=fast");
    assign(settings, "filter=a=b");
    assert_string_equal(text_at(settings, "outputs.0.eve-log.types.1"), "http");
    assert_string_equal(text_at(settings, "outputs.0.eve-log.types.0.alert.payload"), "yes");
    assert_string_equal(text_at(settings, "outputs.1.fast.filename"), "fast.log");
    assert_string_equal(text_at(settings, "filter"), "a=b");
    struct error error;
    assert_false(settings_assign(settings, "outputs.fast.enabled=no", &error));
    assert_mentions(error.text, "outputs.0.fast");
    assert_false(settings_assign(settings, "stream", &error));
    assert_false(settings_assign(settings, "a..b=1", &error));
    assert_false(settings_assign(settings, "=1", &error));
    settings_free(settings);
}

TEST(takes_the_forms_that_editors_save)
{
    const struct slice forms[] = {
        SLICE("\xef\xbb\xbf%YAML 1.1\r\n---\r\na:\r\n  b: c\r\n"),
        SLICE("\xff\xfe"
              "a\0.\0b\0:\0 \0c\0"),
        SLICE("x: &x {b: c}\na:\n  <<: *x\n"),
        SLICE("a: {b: d}\n---\na: {b: c}"),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        scratch_write("s.yaml", forms[i]);
        struct settings *settings = settings_new();
        struct error error;
        assert_true(settings_read_file(settings, "s.yaml", &error));
        assert_string_equal(text_at(settings, "a.b"), "c");
        settings_free(settings);
    }
}

TEST(includes_count_from_the_main_file)
{
    assert_int_equal(mkdir("etc", 0700), 0);
    scratch_write("etc/main.yaml", SLICE("a: 1\ninclude: [one.yaml]\nb: !include one.yaml\n"));
    scratch_write("etc/one.yaml", SLICE("\na: many\n"));
    struct settings *settings = settings_new();
    assert_null(settings_folder(settings));
    struct error error;
    assert_true(settings_read_file(settings, "etc/main.yaml", &error));
    assert_string_equal(settings_folder(settings), "etc");
    assert_string_equal(text_at(settings, "b.a"), "many");
    uint64_t number = 0;
    const struct setting_row row = {"a", SETTING_NUMBER, .least = 1, .most = 9};
    assert_false(setting_read_number(settings_root(settings), &row, &number, &error));
    assert_string_equal(error.text,
                        "etc/one.yaml:2: a is \"many\": use a whole number from 1 to 9");
    settings_free(settings);
}

TEST(a_nested_include_is_beside_the_main_file_or_else_beside_its_own)
{
    assert_int_equal(mkdir("etc", 0700) | mkdir("etc/more", 0700), 0);
    scratch_write("etc/main.yaml", SLICE("include: more/one.yaml"));
    scratch_write("etc/more/one.yaml", SLICE("include: [both.yaml, more/two.yaml, near.yaml]"));
    scratch_write("etc/both.yaml", SLICE("a: main"));
    scratch_write("etc/more/both.yaml", SLICE("a: near"));
    scratch_write("etc/more/two.yaml", SLICE("b: two"));
    scratch_write("etc/more/near.yaml", SLICE("c: near"));
    struct settings *settings = settings_new();
    assert_true(settings_read_file(settings, "etc/main.yaml", &(struct error){0}));
    assert_string_equal(text_at(settings, "a"), "main");
    assert_string_equal(text_at(settings, "b"), "two");
    assert_string_equal(text_at(settings, "c"), "near");
    settings_free(settings);
}

TEST(own_keys_win_over_merged_ones_and_earlier_over_later)
{
    scratch_write("s.yaml", SLICE("x: &x {a: x, b: x, deep: {lent: x}}\n"
                                  "y: &y {<<: {c: z, d: z}, a: y, b: y, c: y}\n"
                                  "m: {a: own, <<: [*x, *y], deep: {kept: own}}\n"));
    struct settings *settings = settings_new();
    assert_true(settings_read_file(settings, "s.yaml", &(struct error){0}));
    assert_string_equal(text_at(settings, "m.a"), "own");
    assert_string_equal(text_at(settings, "m.b"), "x");
    assert_string_equal(text_at(settings, "m.c"), "y");
    assert_string_equal(text_at(settings, "m.d"), "z");
    assert_string_equal(text_at(settings, "m.deep.kept"), "own");
    assert_null(setting_find(settings_root(settings), "m.deep.lent"));
    settings_free(settings);
}

TEST(sizes_have_units)
{
    const struct {
        const char *assignment;
        uint64_t size; /* 0 if refused */
    } cases[] = {
        {"a=17", 17},        {"a=100kb", 102400},   {"a=1 MiB", 1 << 20},
        {"a=1.5m", 3 << 19}, {"a=4GB", 1ULL << 32}, {"a=-1", 0},
        {"a=kb", 0},         {"a=1 lb", 0},         {"a=99999999999gb", 0},
    };
    struct settings *settings = settings_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assign(settings, cases[i].assignment);
        uint64_t size = 0;
        struct error error;
        const struct setting_row row = {"a", .type = SETTING_SIZE};
        assert_int_equal(setting_read_number(settings_root(settings), &row, &size, &error),
                         cases[i].size != 0);
        assert_int_equal(size, cases[i].size);
    }
    settings_free(settings);
}

#define ROW(...) (&(const struct setting_row){__VA_ARGS__})

TEST(words_are_checked)
{
    struct settings *settings = load("on: True\noff: no\nempty:\nmap: {a: b}\nmode: Fast\n");
    const struct setting *root = settings_root(settings);
    struct error error;
    bool value = false;
    assert_true(setting_read_bool(root, ROW("on", .preset = "yes"), &value, &error) && value);
    assert_true(setting_read_bool(root, ROW("empty", .preset = "yes"), &value, &error) && value);
    assert_true(setting_read_bool(NULL, ROW("off", .preset = "yes"), &value, &error) && value);
    assert_true(setting_read_bool(root, ROW("off", .preset = "yes"), &value, &error) && !value);
    assert_false(setting_read_bool(root, ROW("map", .preset = "yes"), &value, &error));
    const char *const modes[] = {"slow", "even", "fast", NULL};
    unsigned mode = 0;
    assert_true(
        setting_read_choice(root, ROW("mode", SETTING_CHOICE, .choices = modes), &mode, &error));
    assert_int_equal(mode, 2);
    assert_false(
        setting_read_choice(root, ROW("on", SETTING_CHOICE, .choices = modes), &mode, &error));
    assert_string_equal(error.text, "s.yaml:1: on is \"True\": use slow, even or fast");
    settings_free(settings);
}

TEST(bad_files_are_refused_with_their_place)
{
    assert_refused(SLICE("a: 1\nb: c: d\n"), "s.yaml:2: not valid YAML");
    assert_refused(SLICE("a: 1\n\nb: \xff\n"), "s.yaml:3: not valid YAML");
    assert_refused(SLICE("HTTP_PORTS: !80"), "put the value in quotes");
    assert_refused(SLICE("some words"), "no settings file");
    assert_refused(SLICE("a: \"b\\0c\""), "NUL");
    assert_refused(SLICE("\ninclude: gone.yaml"), "s.yaml:2: cannot read settings from gone.yaml");
    assert_refused(SLICE("include: s.yaml"), "include itself");
    assert_refused(SLICE("a: &a [*a]"), "include itself");
    assert_refused(SLICE("a: &a {<<: *a}"), "include itself");
}

static void assert_repeat_refused(const char *start, const char *before, const char *after,
                                  unsigned times, const char *part)
{
    struct text yaml = {0};
    text_add_string(&yaml, start);
    for (unsigned i = 0; i < times; i++)
        text_format(&yaml, "%s%u%s", before, i, after);
    assert_refused(text_slice(&yaml), part);
    text_free(&yaml);
}

TEST(limits_hold)
{
    assert_repeat_refused("a: ", "[", ",", 100000, "nested more than 32");
    assert_repeat_refused("", "k", ": 1\n", 2000, "more than 1024 keys");
    assert_repeat_refused("a:\n", "- &a", " 1\n", 300, "more than 256 anchors");
    assert_repeat_refused("", "# ", "\n", 200000, "at most 1 MB");
    struct text yaml = {0};
    text_add_string(&yaml, "a0: &a0 x\n");
    for (int i = 0; i < 25; i++)
        text_format(&yaml, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i + 1, i + 1, i, i, i);
    assert_refused(text_slice(&yaml), "expand to more than 16 MB");
    text_free(&yaml);
}

TEST(dumps_as_suricata_does)
{
    struct settings *settings = load("outputs:\n- fast:\n    filename: \"a\\nb\"\n");
    struct text dump = {0};
    settings_dump(settings, &dump);
    text_add_char(&dump, '\0');
    assert_mentions(dump.data, "\noutputs = (null)\noutputs.0 = fast\noutputs.0.fast = (null)\n"
                               "outputs.0.fast.filename = a\\x0ab\n");
    text_free(&dump);
    settings_free(settings);
}

static void assert_warning(const char *yaml, const struct setting_row *row, const char *warning)
{
    struct settings *settings = load(yaml);
    struct catalog *catalog = catalog_new();
    const struct setting_row rows[] = {{"vars", .type = SETTING_LIST},
                                       {"outputs.*.fast|eve-log", .type = SETTING_LIST},
                                       *row,
                                       {0}};
    catalog_add(catalog, (struct setting_table){"", rows});
    catalog_add_suricata(catalog);
    struct overheard heard;
    overhear_begin(&heard);
    catalog_warn(catalog, settings);
    overhear_end(&heard);
    assert_string_equal(heard.text, warning);
    catalog_free(catalog);
    settings_free(settings);
}

TEST(a_row_outranks_the_lists_of_what_is_lacking)
{
    const char *yaml = "outputs: []\nsecurity: {lua: yes}\nlegacy.uricontent: no\n";
    assert_warning(
        yaml, ROW("legacy.uricontent", .type = SETTING_TEXT),
        "sounder: warning: s.yaml:2: ignoring what Sounder does not have: security.lua\n");
    assert_warning(
        yaml, ROW("security.lua", .type = SETTING_BOOL),
        "sounder: warning: s.yaml:3: ignoring legacy.uricontent: Sounder always acts as if it "
        "were \"enabled\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(maps_merge_over_the_defaults_and_lists_replace_them),
        SCRATCH_TEST(assignments_reach_into_lists),
        SCRATCH_TEST(takes_the_forms_that_editors_save),
        SCRATCH_TEST(includes_count_from_the_main_file),
        SCRATCH_TEST(a_nested_include_is_beside_the_main_file_or_else_beside_its_own),
        SCRATCH_TEST(own_keys_win_over_merged_ones_and_earlier_over_later),
        SCRATCH_TEST(sizes_have_units),
        SCRATCH_TEST(words_are_checked),
        SCRATCH_TEST(bad_files_are_refused_with_their_place),
        SCRATCH_TEST(limits_hold),
        SCRATCH_TEST(dumps_as_suricata_does),
        SCRATCH_TEST(a_row_outranks_the_lists_of_what_is_lacking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

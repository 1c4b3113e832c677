/* The rules that targets run on their input. */
#include <stdlib.h>

#include "fuzz.h"
#include "sounder/keyword_table.h"

static void write_lists(void)
{
    static bool written;
    if (written)
        return;
    written = true;
    scratch_write("names.lst", SLICE("ZXhhbXBsZS5vcmc=\nL2luZGV4Lmh0bWw=\n"));
    scratch_write("md5.lst", SLICE("5d41402abc4b2a76b9719d911017c592\n"));
    scratch_write("sha1.lst", SLICE("aaf4c61ddcc5e8a2dabede0f3b482cd9aea9434d\n"));
    scratch_write("categories.txt", SLICE("1,bad,Bad hosts\n"));
    scratch_write("scores.lst", SLICE("10.0.0.0/8,1,90\n2001:db8::1,1,20\n"));
}

static void assign_path(struct settings *settings, const char *key, const char *name)
{
    struct text assignment = {0};
    struct error error;
    text_format(&assignment, "%s=%s%c", key, scratch_path(name), '\0');
    INVARIANT(settings_assign(settings, assignment.data, &error));
    text_free(&assignment);
}

struct settings *fixture_settings(void)
{
    struct settings *settings = settings_new();
    write_lists();
    assign_path(settings, "reputation-categories-file", "categories.txt");
    assign_path(settings, "reputation-files.0", "scores.lst");
    return settings;
}

struct ruleset *fixture_parse(const struct settings *settings, enum dialect dialect,
                              struct slice text, struct state_names *names)
{
    const struct ruleset_options options = {
        .dialect = dialect, .settings = settings, .state_names = names, .language = &rule_language};
    struct error error;
    confine_files(true);
    struct ruleset *ruleset = ruleset_parse(&options, scratch_path("fuzz.rules"), text, &error);
    confine_files(false);
    return ruleset;
}

void state_names_release(struct state_names *names)
{
    names_free(&names->flowbits);
    names_free(&names->flowints);
    names_free(&names->xbits);
}

const struct ruleset *fixture_rules(void)
{
    static struct ruleset *ruleset;
    static struct state_names names;
    if (ruleset)
        return ruleset;
    struct settings *settings = fixture_settings();
    struct text text = {0};
    read_whole(FUZZ_FOLDER "/every.rules", &text);
    ruleset = fixture_parse(settings, DIALECT_SURICATA, text_slice(&text), &names);
    for (size_t i = 0; i < ruleset->problem_count; i++)
        log_error("every.rules:%u: %s", ruleset->problems[i].line, ruleset->problems[i].cause);
    INVARIANT(!ruleset->problem_count);
    text_free(&text);
    settings_free(settings);
    return ruleset;
}

const struct detector *fixture_detector(void)
{
    static struct detector *detector;
    const struct compile_options options = {.matcher = matcher_table[0], .threads = 1};
    struct error error;
    if (!detector)
        detector = detector_new(fixture_rules(), &options, &error);
    INVARIANT(detector);
    return detector;
}

void try_section(const struct section *section, struct verifier *verifier, struct slice data,
                 uint32_t origin)
{
    static struct arena scratch;
    if (!section->transforms ||
        transforms_apply(section->transforms, verifier, data, &scratch, &data))
        section_matches(section, verifier, data, origin);
    arena_reset(&scratch);
}

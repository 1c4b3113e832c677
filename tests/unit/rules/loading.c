#include "loading.h"
#include "sounder/app_table.h"
#include "sounder/keyword_table.h"

#include "sounder/settings.h"

static struct {
    struct ruleset *ruleset;
    struct settings *settings;
    struct state_names names;
    struct text layout;
} loaded;

int unload(__attribute__((unused)) void **state)
{
    ruleset_free(loaded.ruleset);
    settings_free(loaded.settings);
    names_free(&loaded.names.flowbits);
    names_free(&loaded.names.flowints);
    names_free(&loaded.names.xbits);
    text_free(&loaded.layout);
    memset(&loaded, 0, sizeof loaded);
    return 0;
}

static struct ruleset_options fresh_options(const char *const *settings)
{
    unload(NULL);
    loaded.settings = settings_new();
    struct error error;
    for (; settings && *settings; settings++)
        assert_true(settings_assign(loaded.settings, *settings, &error));
    return (struct ruleset_options){
        .settings = loaded.settings, .state_names = &loaded.names, .language = &rule_language};
}

const struct ruleset *load_paths(const char *const *paths, size_t count,
                                 const char *const *settings, struct error *error)
{
    struct ruleset_options options = fresh_options(settings);
    options.paths = paths;
    options.path_count = count;
    return loaded.ruleset = ruleset_load(&options, error);
}

const struct ruleset *load_bytes(struct slice text, enum dialect dialect)
{
    struct ruleset_options options = fresh_options(NULL);
    options.dialect = dialect;
    struct error error;
    loaded.ruleset = ruleset_parse(&options, "test.rules", text, &error);
    INVARIANT(loaded.ruleset);
    return loaded.ruleset;
}

const struct ruleset *load(const char *text)
{
    return load_bytes(slice_of_string(text), DIALECT_AUTO);
}

const struct rule *load_rule(const char *text)
{
    const struct ruleset *ruleset = load(text);
    if (ruleset->problem_count)
        fail_msg("%s: %s", text, ruleset->problems[0].cause);
    assert_int_equal(ruleset->count, 1);
    return ruleset->rules[0];
}

const struct rule_problem *refused(const char *text, const char *words)
{
    const struct ruleset *ruleset = load(text);
    if (ruleset->problem_count != 1)
        fail_msg("%.200s has %zu problems", text, ruleset->problem_count);
    if (!strstr(ruleset->problems[0].cause, words))
        fail_msg("\"%s\" lacks \"%s\"", ruleset->problems[0].cause, words);
    return &ruleset->problems[0];
}

const char *layout(const char *text)
{
    const struct rule *rule = load_rule(text);
    struct text *out = &loaded.layout;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        text_format(out, "%s%s%s{", i ? " " : "", buffer_table[section->buffer].name,
                    section->transforms ? "*" : "");
        for (size_t k = 0; k < section->op_count; k++) {
            struct span span = section->ops[k].span;
            text_format(out, "%s%.*s", k ? " " : "",
                        SLICE_FORMAT(slice_of(rule->text.data + span.start, span.length)));
        }
        text_add_char(out, '}');
    }
    text_add_char(out, '\0');
    return out->data;
}

#include "probe.h"
#include "sounder/keyword_table.h"

#include <stdlib.h>

#include "sounder/settings.h"

struct probe *probe_try(enum dialect dialect, const char *options)
{
    struct probe *probe = must_allocate(1, sizeof *probe);
    struct settings *settings = settings_new();
    struct text text = {0};
    text_format(&text, "alert tcp any any -> any any (%s sid:1;)\n", options);
    struct ruleset_options how = {.dialect = dialect,
                                  .settings = settings,
                                  .state_names = &probe->names,
                                  .language = &rule_language};
    struct error error;
    probe->ruleset = ruleset_parse(&how, "test.rules", text_slice(&text), &error);
    assert_non_null(probe->ruleset);
    probe->rule = probe->ruleset->count ? probe->ruleset->rules[0] : NULL;
    probe->verifier = verifier_new(&probe->counters);
    text_free(&text);
    settings_free(settings);
    return probe;
}

struct probe *probe_new(enum dialect dialect, const char *options)
{
    struct probe *probe = probe_try(dialect, options);
    if (!probe->rule)
        fail_msg("%s: %s", options, probe->ruleset->problems[0].cause);
    return probe;
}

void probe_free(struct probe *probe)
{
    verifier_free(probe->verifier);
    ruleset_free(probe->ruleset);
    free(probe);
}

bool probe_matches(struct probe *probe, struct slice data, uint32_t origin)
{
    struct arena scratch = {0};
    bool matches = true;
    verifier_start(probe->verifier, probe->sighting);
    for (size_t i = 0; matches && i < probe->rule->section_count; i++) {
        const struct section *section = &probe->rule->sections[i];
        struct slice seen;
        matches = transforms_apply(section->transforms, probe->verifier, data, &scratch, &seen) &&
                  section_matches(section, probe->verifier, seen, origin);
    }
    arena_free(&scratch);
    return matches;
}

#include "setup.h"
#include "sounder/keyword_table.h"

#include <stdlib.h>
#include <unistd.h>

#include "sounder/common_settings.h"
#include "sounder/simd.h"
#include "summary.h"

enum { DIALECT, SERVICES, MATCHER, SIMD, CACHE_ENABLED, CACHE_FOLDER };

static const struct setting_row rows[] = {
    [DIALECT] = {"detect.dialect", SETTING_TEXT, "auto",
                 .help = "As `--dialect`: `auto`, `suricata`, `snort2` or `snort3`"},
    [SERVICES] = {"detect.services", SETTING_LIST, NULL,
                  .help = "As `--services`: keep only the rules for these services"},
    [MATCHER] = {"detect.matcher", SETTING_TEXT, NULL,
                 .help = "As `--matcher`: the [literal matcher](matchers.md)"},
    [SIMD] = {"detect.simd", SETTING_CHOICE, "auto",
              "As `--simd`: the [vector instructions](matchers.md#levels) that Sounder's own code "
              "is held to",
              .choices = simd_level_names},
    [CACHE_ENABLED] = {"cache.enabled", SETTING_BOOL, "yes",
                       .help = "Keep compiled tables. Those unused for two weeks are removed"},
    [CACHE_FOLDER] = {"cache.folder", SETTING_TEXT, NULL,
                      .help = "Where they are kept. Without it, `$CACHE_DIRECTORY`, "
                              "`$XDG_CACHE_HOME/sounder` or `~/.cache/sounder`"},
    {0},
};

const struct setting_table setup_settings = {"", rows};

static bool set_dialect(void *target, const char *value, struct error *error)
{
    ((struct setup *)target)->dialect_given = true;
    return dialect_named(slice_of_string(value), &((struct setup *)target)->dialect) ||
           error_set(error, "expected auto, suricata, snort2 or snort3, not \"%s\"", value);
}

static bool set_matcher(void *target, const char *value, struct error *error)
{
    struct setup *setup = target;
    error_set(error, "no matcher is called \"%s\"; this build has", value);
    for (size_t i = 0; matcher_table[i]; i++) {
        setup->matcher = matcher_table[i];
        if (strcmp(value, setup->matcher->name) == 0)
            return true;
        error_set(error, "%s%s %s", error->text, i ? "," : "", setup->matcher->name);
    }
    return false;
}

static bool set_simd(void *target, const char *value, struct error *error)
{
    ((struct setup *)target)->simd_given = true;
    if (strcmp(value, "auto") == 0)
        return true;
    error_set(error, "this processor has no level called \"%s\"; it has auto", value);
    for (enum simd_level level = 0; level < SIMD_LEVELS; level++) {
        if (strcmp(value, simd_level_names[level]) == 0 && simd_hold_to(level))
            return true;
        if (simd_is_supported(level))
            error_set(error, "%s, %s", error->text, simd_level_names[level]);
    }
    return false;
}

static bool add_services(void *target, const char *value, struct error *error)
{
    return services_parse(&((struct setup *)target)->services, slice_of_string(value), error);
}

static bool set_checksums(void *target, const char *value, struct error *error)
{
    string_list *assignments = &((struct setup *)target)->assignments;
    if (strcmp(value, "all") == 0) {
        *ARRAY_PUSH(assignments) = "stream.checksum-strict=yes";
    } else if (strcmp(value, "none") == 0) {
        *ARRAY_PUSH(assignments) = "stream.checksum-strict=no";
        *ARRAY_PUSH(assignments) = "stream.checksum-validation=no";
    } else {
        return error_set(error, "expected all or none, not \"%s\"", value);
    }
    return true;
}

static bool set_offload(void *target, const char *value, struct error *error)
{
    bool flows = strcmp(value, "flows") == 0;
    if (!flows && strcmp(value, "none") != 0)
        return error_set(error, "expected flows or none, not \"%s\"", value);
    *ARRAY_PUSH(&((struct setup *)target)->assignments) =
        flows ? "offload.mode=flows" : "offload.mode=none";
    return true;
}

const struct flag setup_flags[] = {
    {'S', NULL, "RULES", "a rule file, folder or glob; may be repeated", FLAG_STRINGS,
     .offset = offsetof(struct setup, rule_paths)},
    {0, "dialect", "NAME", "auto (per file), suricata, snort2 or snort3", FLAG_CUSTOM,
     .apply = set_dialect},
    {0, "services", "LIST", "keep only the rules for these services, such as http,ssh:2222,9000",
     FLAG_CUSTOM, .apply = add_services},
    {'c', NULL, "YAML", "settings, as in suricata.yaml", FLAG_STRING,
     .offset = offsetof(struct setup, settings_file)},
    {0, "include", "YAML", "more settings, on top of those; may be repeated", FLAG_STRINGS,
     .offset = offsetof(struct setup, included_files)},
    {0, "set", "KEY=VALUE", "one setting; may be repeated", FLAG_STRINGS,
     .offset = offsetof(struct setup, assignments)},
    {'k', NULL, "all|none", "keep packets with wrong checksums out of streams, or check none",
     FLAG_CUSTOM, .apply = set_checksums},
    {0, "memory", "SIZE", "one budget for flows, streams, fragments, hosts and log queues",
     FLAG_STRING, .offset = offsetof(struct setup, memory)},
    {0, "matcher", "NAME", "the literal matcher", FLAG_CUSTOM, .apply = set_matcher},
    {0, "offload", "flows|none", "have an OpenCL device follow and search the flows (none)",
     FLAG_CUSTOM, .apply = set_offload},
    {0, "simd", "LEVEL", "hold vector code to a level, such as avx2 (the best there is)",
     FLAG_CUSTOM, .apply = set_simd},
    {0},
};

bool setup_assign(struct settings *settings, const char *key, const char *value,
                  struct error *error)
{
    struct text assignment = {0};
    text_format(&assignment, "%s=%s%c", key, value, '\0');
    bool assigned = settings_assign(settings, assignment.data, error);
    text_free(&assignment);
    return assigned;
}

/* A relative path would be taken to lie under default-rule-path. */
static bool add_rule_file(struct settings *settings, const char *path, struct error *error)
{
    const struct setting *files =
        setting_at(settings_root(settings), &common_rows[COMMON_RULE_FILES]);
    if (setting_text(files) && !setup_assign(settings, "rule-files.0", setting_text(files), error))
        return false;
    size_t count = 0;
    for (const struct setting *file = setting_first(files); file; file = setting_next(file))
        count++;
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    struct text assignment = {0};
    text_format(&assignment, "rule-files.%zu=%s%s%s%c", count, here ? here : "", here ? "/" : "",
                path, '\0');
    bool added = settings_assign(settings, assignment.data, error);
    text_free(&assignment);
    free(here);
    return added;
}

static bool fill_settings(const struct setup *setup, struct settings *settings, struct error *error)
{
    if (setup->settings_file && !settings_read_file(settings, setup->settings_file, error))
        return false;
    for (size_t i = 0; i < setup->included_files.count; i++)
        if (!settings_include(settings, setup->included_files.items[i], error))
            return false;
    for (size_t i = 0; i < setup->assignments.count; i++)
        if (!settings_assign(settings, setup->assignments.items[i], error))
            return false;
    for (size_t i = 0; i < setup->added_rule_paths.count; i++)
        if (!add_rule_file(settings, setup->added_rule_paths.items[i], error))
            return false;
    return !setup->memory || setup_assign(settings, "memory", setup->memory, error);
}

bool setup_apply_key(const struct setting *root, const struct setting_row *row,
                     flag_function *apply, void *target, struct error *error)
{
    const struct setting *node = setting_at(root, row);
    if (!setting_is_given(root, row))
        return !row->preset || apply(target, row->preset, error);
    bool each = row->type == SETTING_LIST && setting_first(node);
    for (node = each ? setting_first(node) : node; node; node = each ? setting_next(node) : NULL) {
        struct error why;
        if (!apply(target, setting_text(node) ? setting_text(node) : "", &why))
            return setting_refuse(node, why.text, error);
    }
    return true;
}

bool setup_load_settings(struct setup *setup, struct error *error)
{
    setup->settings = settings_new();
    const struct setting *root = settings_root(setup->settings);
    return fill_settings(setup, setup->settings, error) &&
           (setup->dialect_given ||
            setup_apply_key(root, &rows[DIALECT], set_dialect, setup, error)) &&
           (setup->services.count ||
            setup_apply_key(root, &rows[SERVICES], add_services, setup, error)) &&
           (setup->simd_given || setup_apply_key(root, &rows[SIMD], set_simd, setup, error)) &&
           (setup->matcher || setup_apply_key(root, &rows[MATCHER], set_matcher, setup, error));
}

bool setup_read_settings(struct setup *setup, struct error *error)
{
    return (setup->settings || setup_load_settings(setup, error)) &&
           budget_apply(setup->settings, error) &&
           proto_config_read(&setup->protocols, setup->settings, error) &&
           outputs_configure_protocols(setup->settings, &setup->protocols, error);
}

static void keep_service_rules(const service_list *services, struct ruleset *ruleset)
{
    struct detector_size all = detector_measure(ruleset);
    size_t for_state = services_narrow(services, ruleset);
    struct detector_size kept = detector_measure(ruleset);
    log_notice("--services keeps %s of %s rules, %s of them for the bits that they set",
               figure_count(kept.rules).text, figure_count(all.rules).text,
               figure_count(for_state).text);
    log_notice("that leaves %s of %s literals in %s of %s tables; the largest holds %s, not %s",
               figure_count(kept.literals).text, figure_count(all.literals).text,
               figure_count(kept.tables).text, figure_count(all.tables).text,
               figure_count(kept.largest_table).text, figure_count(all.largest_table).text);
}

static void warn_of_list_lines(const struct ruleset *ruleset)
{
    for (size_t i = 0; i < ruleset->list_problem_count; i++) {
        const struct rule_problem *problem = &ruleset->list_problems[i];
        log_warning("%s:%u: %s", problem->file, problem->line, problem->cause);
    }
    if (ruleset->list_lines_skipped > ruleset->list_problem_count)
        log_warning("%zu more lines of lists were skipped",
                    ruleset->list_lines_skipped - ruleset->list_problem_count);
}

static void warn_of_unparsed(struct ruleset *ruleset, app_set never_parsed)
{
    size_t count = 0;
    for (size_t i = 0; never_parsed && i < ruleset->count; i++) {
        struct rule *rule = ruleset->rules[i];
        if (rule->apps & ~never_parsed || !(rule->buffers & ~BUFFER_BIT(BUFFER_PAYLOAD)))
            continue;
        rule->never_fires = "it needs the parser of a protocol that is detection-only";
        count++;
    }
    if (count)
        log_warning("rules that cannot fire, since their protocol is detection-only: %zu; `sounder "
                    "rules check` lists them",
                    count);
}

static struct ruleset *read_rules(struct setup *setup, const struct settings *settings,
                                  size_t most_problems, struct error *error)
{
    static const char *const starter_rules[] = {STARTER_RULES};
    struct ruleset_options options = {setup->rule_paths.items, setup->rule_paths.count,
                                      setup->dialect,          settings,
                                      &setup->state_names,     &rule_language};
    if (setup->without_rules)
        return ruleset_parse(&options, "", SLICE(""), error);
    if (!options.path_count &&
        !setting_at(settings_root(settings), &common_rows[COMMON_RULE_FILES])) {
        if (access(STARTER_RULES, R_OK)) {
            error_set(error, "no rules: name them with -S, or with rule-files in the settings");
            return NULL;
        }
        log_notice("no rules were named, so using the starter set in %s", STARTER_RULES);
        options.paths = starter_rules;
        options.path_count = 1;
    }
    struct ruleset *ruleset = ruleset_load(&options, error);
    for (size_t i = 0; ruleset && i < MIN_OF(ruleset->problem_count, most_problems); i++) {
        const struct rule_problem *problem = &ruleset->problems[i];
        /* Whoever checks the rules needs the causes, and suricata-update asks only for errors. */
        log_say(most_problems == SIZE_MAX ? LEVEL_ERROR : LEVEL_WARNING, LOG_PLACE, "%s:%u:%u: %s",
                problem->file, problem->line, problem->column, problem->cause);
    }
    if (ruleset && most_problems && ruleset->problem_count > most_problems)
        log_warning("%zu more rules were skipped; -T lists them all",
                    ruleset->problem_count - most_problems);
    if (ruleset)
        warn_of_list_lines(ruleset);
    if (ruleset && ruleset->count && setup->services.count)
        keep_service_rules(&setup->services, ruleset);
    if (ruleset)
        warn_of_unparsed(ruleset, proto_never_parsed(&setup->protocols));
    return ruleset;
}

struct ruleset *setup_read_rules(struct setup *setup, size_t most_problems, struct error *error)
{
    return read_rules(setup, setup->settings, most_problems, error);
}

/* Leaves `folder` empty for no cache. */
static bool find_cache_folder(const struct settings *settings, struct text *folder,
                              struct error *error)
{
    const struct setting *root = settings_root(settings);
    bool enabled = true;
    if (!setting_read_bool(root, &rows[CACHE_ENABLED], &enabled, error))
        return false;
    const struct {
        const char *base, *rest;
    } places[] = {
        {setting_read_text(root, &rows[CACHE_FOLDER]), ""},
        {secure_getenv("CACHE_DIRECTORY"), ""}, /* from systemd */
        {secure_getenv("XDG_CACHE_HOME"), "/sounder"},
        {secure_getenv("HOME"), "/.cache/sounder"},
    };
    for (size_t i = 0; enabled && !folder->length && i < COUNT_OF(places); i++)
        if (places[i].base && places[i].base[0])
            text_format(folder, "%s%s%c", places[i].base, places[i].rest, '\0');
    return true;
}

struct detector *setup_compile(const struct setup *setup, const struct ruleset *ruleset,
                               unsigned threads, struct error *error)
{
    struct text folder = {0};
    struct detector *detector = NULL;
    if (!ruleset->count && !setup->without_rules) {
        error_set(error, "no rule was loaded, so nothing could be detected; check the rule files, "
                         "or log without rules by --disable-detection");
    } else if (find_cache_folder(setup->settings, &folder, error)) {
        struct compile_options options = {setup->matcher ? setup->matcher : matcher_table[0],
                                          folder.data, threads};
        detector = detector_new(ruleset, &options, error);
    }
    text_free(&folder);
    return detector;
}

bool setup_load_rules(struct setup *setup, struct error *error)
{
    setup->ruleset = setup_read_rules(setup, USUAL_MOST_PROBLEMS, error);
    if (!setup->ruleset)
        return false;
    setup->detector = setup_compile(setup, setup->ruleset, engine_usable_cpus(), error);
    if (setup->detector)
        log_info("%zu rule files processed. %zu rules successfully loaded, %zu rules failed",
                 setup->ruleset->file_count, setup->ruleset->count, setup->ruleset->problem_count);
    return setup->detector != NULL;
}

bool setup_reload(struct setup *setup, struct generation *fresh, struct error *error)
{
    fresh->settings = settings_new();
    if (fill_settings(setup, fresh->settings, error) && budget_apply(fresh->settings, error))
        fresh->ruleset = read_rules(setup, fresh->settings, USUAL_MOST_PROBLEMS, error);
    if (fresh->ruleset)
        fresh->detector = setup_compile(setup, fresh->ruleset, 1, error);
    return fresh->detector != NULL;
}

void setup_free(struct setup *setup)
{
    detector_free(setup->detector);
    ruleset_free(setup->ruleset);
    names_free(&setup->state_names.flowbits);
    names_free(&setup->state_names.flowints);
    names_free(&setup->state_names.xbits);
    settings_free(setup->settings);
    free(setup->services.items);
    free(setup->assignments.items);
    free(setup->included_files.items);
    free(setup->added_rule_paths.items);
    free(setup->rule_paths.items);
}

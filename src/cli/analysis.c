/* --engine-analysis: Suricata's three reports on the rules. */
#include <errno.h>
#include <sys/stat.h>

#include "replay.h"
#include "run.h"

enum { FAST_PATTERNS, RULES };

static const struct setting_row rows[] = {
    [FAST_PATTERNS] = {"engine-analysis.rules-fast-pattern", SETTING_BOOL, "yes",
                       .help = "`--engine-analysis` writes `rules_fast_pattern.txt`"},
    [RULES] = {"engine-analysis.rules", SETTING_BOOL, "yes",
               .help = "It writes `rules_analysis.txt` and `rules.json`"},
    {0},
};

const struct setting_table analysis_settings = {"", rows};

static bool write_report(const char *folder, const char *name, const struct text *report,
                         struct error *error)
{
    struct text path = {0};
    text_format(&path, "%s/%s%c", folder, name, '\0');
    FILE *file = fopen(path.data, "we");
    bool written = file && (!report->length || fwrite(report->data, report->length, 1, file) == 1);
    written = file && fclose(file) == 0 && written;
    if (written)
        log_notice("wrote %s", path.data);
    else
        error_set(error, "cannot write %s: %s; name another folder with -l", path.data,
                  strerror(errno));
    text_free(&path);
    return written;
}

bool run_analyse_rules(struct run *run, struct error *error)
{
    struct setup *setup = &run->setup;
    const struct setting *root = settings_root(setup->settings);
    bool fast_patterns = false, rules = false;
    if (!setting_read_bool(root, &rows[FAST_PATTERNS], &fast_patterns, error) ||
        !setting_read_bool(root, &rows[RULES], &rules, error))
        return false;
    (void)mkdir(run->log_folder, 0755);
    logging_open(run->logging, run->log_folder);
    setup->ruleset = setup_read_rules(setup, SIZE_MAX, error);
    if (!setup->ruleset)
        return false;
    setup->detector = setup_compile(setup, setup->ruleset, engine_usable_cpus(), error);
    if (!setup->detector && setup->ruleset->count)
        return false;
    struct loaded_rules loaded = loaded_rules_of(setup);
    struct rules_analysis reports = {0};
    rules_analyse(&loaded, &reports);
    const char *folder = run->log_folder;
    bool written = (!fast_patterns || write_report(folder, "rules_fast_pattern.txt",
                                                   &reports.fast_patterns, error)) &&
                   (!rules || (write_report(folder, "rules_analysis.txt", &reports.rules, error) &&
                               write_report(folder, "rules.json", &reports.json, error)));
    text_free(&reports.fast_patterns);
    text_free(&reports.rules);
    text_free(&reports.json);
    return written && (!run->strict || !setup->ruleset->problem_count ||
                       error_set(error, "some rules cannot be loaded"));
}

/* The daemon keeps what has been done to the datasets, and decides when they are saved. */

#include <libgen.h>
#include <stdlib.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/folder.h"

/* Saving takes a tenth of the main thread's time at most, after a burst of a fifth of a second. */
enum { TIME_SHARE = 10 };
#define MOST_DEBT (2 * NANOSECONDS)
#define SAVING_PERIOD NANOSECONDS

static const char *folder_of(const struct daemon *daemon)
{
    return dataset_folder(daemon->options.settings);
}

void daemon_bind_datasets(struct daemon *daemon, struct ruleset *ruleset)
{
    dataset_store_bind(&daemon->datasets.store, ruleset);
    const struct dataset *set = ruleset->datasets;
    while (set && !set->saved_as)
        set = set->next;
    if (!set)
        return;
    char *folder = must_copy_string(folder_of(daemon));
    (void)folder_make(dirname(folder), 0755); /* saving says what is wrong */
    free(folder);
    make_folder_for(folder_of(daemon), daemon->options.user, daemon->options.group);
}

/* Its file tells what came of the run, even if that is nothing. */
static bool is_result(const struct dataset *set)
{
    return set->saved_as && (!set->is_state || (set->changed_by_rules && !set->path));
}

bool daemon_check_datasets(const struct daemon *daemon, const struct ruleset *ruleset,
                           struct error *error)
{
    for (const struct dataset *set = ruleset->datasets; set; set = set->next)
        if ((is_result(set) || (set->saved_as && set->changed_by_rules)) &&
            !dataset_can_be_saved(set, folder_of(daemon), error))
            return false;
    return true;
}

static bool save(struct daemon *daemon, const struct dataset *set, struct error *error)
{
    struct datasets *datasets = &daemon->datasets;
    uint64_t start = clock_steady();
    bool saved = dataset_save(set, folder_of(daemon), error);
    datasets->paid_at = MAX_OF(datasets->paid_at, start) + TIME_SHARE * (clock_steady() - start);
    counter_bump(&daemon->counters, saved ? COUNTER_DATASET_SAVES : COUNTER_DATASET_SAVES_FAILED);
    if (!saved && !datasets->failing)
        log_error("%s", error->text);
    datasets->failing |= !saved;
    return saved;
}

bool datasets_save(struct daemon *daemon, enum saving which, struct error *error)
{
    bool saved = true;
    for (const struct dataset *set = daemon->rules.ruleset->datasets; set; set = set->next)
        if (dataset_has_unsaved_changes(set) || (which == SAVE_RESULTS && is_result(set)) ||
            (which == SAVE_ALL && set->saved_as))
            saved &= save(daemon, set, error);
    daemon->datasets.failing = !saved;
    return saved;
}

static bool has_time(const struct datasets *datasets)
{
    return datasets->paid_at < clock_steady() + MOST_DEBT;
}

bool datasets_save_change(struct daemon *daemon, const struct dataset *set, struct error *error)
{
    return !set->saved_as || !has_time(&daemon->datasets) || save(daemon, set, error);
}

void datasets_tend(struct daemon *daemon, uint64_t now)
{
    if (now < daemon->datasets.next_saving || !has_time(&daemon->datasets))
        return;
    daemon->datasets.next_saving = now + SAVING_PERIOD;
    datasets_save(daemon, SAVE_CHANGED, &(struct error){0});
}

void datasets_freshen(struct daemon *daemon)
{
    if (!daemon->datasets.hold_results)
        return;
    daemon->datasets.hold_results = false;
    for (const struct dataset *set = daemon->rules.ruleset->datasets; set; set = set->next)
        if (set->changed_by_rules && !set->is_state)
            dataset_revert(set->edits);
}

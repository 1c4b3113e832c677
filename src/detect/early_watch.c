/*
 * Inline, a body cannot wait for its window to fill. Its newest bytes come in early messages, and a
 * rule that they trigger is watched until it matches or is out of reach. The windows follow as
 * ever, so this only makes matches sooner. A rule that more bytes could undo waits for them.
 */
#include "commit.h"

enum { MOST_EARLY = 1024 }; /* in all the open files of a flow */

struct early_watch {
    uint64_t transaction, part;
    uint64_t fingerprint; /* finds the rule again after a reload */
    uint32_t rule;
    uint32_t triggered_until; /* the file's length when its fast pattern was last seen */
    uint8_t awaited;
};

struct growth {
    const struct job *job;
    struct file_sweep all; /* with every byte that is kept */
    struct field newest, kept;
    buffer_set windows;
};

static bool is_of(const struct early_watch *watch, const struct message *message)
{
    return watch->transaction == message->transaction &&
           watch->part == part_key(message, message->part);
}

/* A file's watches are in the order of their rules, since one may set the next one's flowbit. */
static void add_watch(const struct commit *commit, struct bytes *list,
                      const struct message *message, uint32_t rule, uint32_t length)
{
    struct early_watch added = {message->transaction, part_key(message, message->part),
                                commit->detector->plans[rule].fingerprint, rule,
                                .triggered_until = length};
    struct early_watch *watches = (void *)list->data;
    size_t count = list->length / sizeof added, at = 0;
    while (at < count && !(is_of(&watches[at], message) && watches[at].rule >= rule))
        at++;
    if (at < count && watches[at].rule == rule) {
        watches[at].triggered_until = length;
    } else if (count == MOST_EARLY) {
        counter_bump(commit->inspector->counters, COUNTER_IPS_MATCHES_DELAYED);
    } else if (bytes_add(list, commit->pool, slice_of(&added, sizeof added))) {
        watches = (void *)list->data;
        memmove(watches + at + 1, watches + at, (count - at) * sizeof added);
        watches[at] = added;
    } else {
        counter_bump(commit->inspector->counters, COUNTER_DETECT_MEMCAP);
    }
}

/* False once the rule needs no more watching. */
static bool try_watch(const struct commit *commit, struct flow_memory *memory,
                      const struct growth *growth, struct early_watch *watch)
{
    const struct plan *plan = &commit->detector->plans[watch->rule];
    bool is_long = plan->flags & PLAN_LONG;
    const struct field *seen = is_long ? &growth->kept : &growth->newest;
    const struct job *job = is_long ? &growth->all.job : growth->job;
    size_t fresh = growth->newest.value.length - growth->job->sighting.message->scanned;
    if (watch->triggered_until <= seen->origin)
        return false;
    const struct finding finding = {.rule = watch->rule, .outcome = OUTCOME_UNTRIED};
    return !progress_allows(plan->rule, growth->windows, seen->value, fresh, &watch->awaited) ||
           !rule_applies(plan->rule, &job->sighting) ||
           !commit_plain(commit, memory, job, &finding);
}

void commit_early(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                  const struct finding *findings, size_t count)
{
    const struct message *message = job->sighting.message;
    struct growth growth = {job, .windows = message->fresh};
    for (uint32_t i = 0; i < message->count; i++)
        if (message->fresh & BUFFER_BIT(message->fields[i].buffer) &&
            buffer_table[message->fields[i].buffer].flags & BUFFER_WINDOWED)
            growth.newest = message->fields[i];
    growth.kept = field_widened(message, growth.newest);
    file_sweep_widen(&growth.all, job, &commit->inspector->scratch);
    uint64_t length = growth.newest.origin + growth.newest.value.length;
    for (size_t i = 0; i < count; i++) {
        const struct plan *plan = &commit->detector->plans[findings[i].rule];
        if (!(plan->rule->buffers & growth.windows))
            commit_plain(commit, memory, job, &findings[i]);
        else if (!(plan->flags & PLAN_NEEDS_WINDOW))
            add_watch(commit, &memory->early, message, findings[i].rule,
                      (uint32_t)MIN_OF(length, UINT32_MAX));
    }
    struct early_watch *watches = (void *)memory->early.data;
    size_t kept = 0;
    for (size_t i = 0; i < memory->early.length / sizeof *watches; i++)
        if (!is_of(&watches[i], message) || try_watch(commit, memory, &growth, &watches[i]))
            watches[kept++] = watches[i];
    memory->early.length = (uint32_t)(kept * sizeof *watches);
    arena_reset(&commit->inspector->scratch);
}

void early_watches_follow(struct bytes *early, const struct message *message)
{
    struct early_watch *watches = (void *)early->data;
    size_t kept = 0;
    for (size_t i = 0; i < early->length / sizeof *watches; i++) {
        if (!is_of(&watches[i], message) || !message->last_window)
            watches[kept++] = watches[i];
    }
    early->length = (uint32_t)(kept * sizeof *watches);
}

void early_watches_renumber(const struct detector *detector, struct bytes *early)
{
    struct early_watch *watches = (void *)early->data;
    size_t kept = 0;
    for (size_t i = 0; i < early->length / sizeof *watches; i++)
        if (detector_find_rule(detector, watches[i].fingerprint, &watches[i].rule))
            watches[kept++] = watches[i];
    early->length = (uint32_t)(kept * sizeof *watches);
}

/*
 * A file is scanned window by window. A long rule whose fast pattern is in one of them, and that
 * does not match there, is noted. The sweep that ends the file tries it on all the bytes that were
 * kept.
 */
#include <stdlib.h>

#include "commit.h"

enum { MOST_BEGUN = 4096 }; /* in all the open files of a flow */

/* The matches of one file lie together, in the order of their rules. */
struct begun_match {
    uint64_t transaction;
    uint64_t part;        /* a part_key */
    uint64_t fingerprint; /* finds the rule again after a reload */
    uint32_t rule;
    bool swept; /* since its fast pattern was seen; the next sweep no longer reaches that */
};

static int by_file(const struct begun_match *x, const struct begun_match *y)
{
    if (x->transaction != y->transaction)
        return x->transaction > y->transaction ? 1 : -1;
    return (x->part > y->part) - (x->part < y->part);
}

static int by_file_and_rule(const void *a, const void *b)
{
    const struct begun_match *x = a, *y = b;
    int order = by_file(x, y);
    return order ? order : (x->rule > y->rule) - (x->rule < y->rule);
}

void file_sweep_widen(struct file_sweep *sweep, const struct job *job, struct arena *scratch)
{
    const struct message *message = job->sighting.message;
    struct field *fields = arena_take(scratch, message->count * sizeof *fields);
    sweep->whole = true;
    for (uint32_t i = 0; i < message->count; i++) {
        fields[i] = field_widened(message, message->fields[i]);
        sweep->whole &= !fields[i].origin;
    }
    sweep->message = *message;
    sweep->message.fields = fields;
    sweep->message.earlier = 0;
    sweep->job = *job;
    sweep->job.sighting.message = &sweep->message;
}

/* True if the match is to be noted for the next sweep. */
static bool sweep_match(const struct commit *commit, struct flow_memory *memory,
                        const struct file_sweep *sweep, struct begun_match *match)
{
    const struct plan *plan = &commit->detector->plans[match->rule];
    const struct finding finding = {.rule = match->rule, .outcome = OUTCOME_UNTRIED};
    if (!rule_applies(plan->rule, &sweep->job.sighting) ||
        commit_plain(commit, memory, &sweep->job, &finding))
        return false;
    bool goes_on = sweep->message.more_windows && !match->swept;
    counter_add(commit->inspector->counters, COUNTER_REACH_EXCEEDED,
                !goes_on && !sweep->whole && gate_is_open(plan, memory, &sweep->job));
    match->swept = true;
    return goes_on;
}

/* Moves the matches of this file out of `begun`, to the scratch arena. */
static size_t take_begun(struct bytes *begun, const struct begun_match *file, struct arena *scratch,
                         struct begun_match **taken)
{
    struct begun_match *all = (void *)begun->data;
    size_t total = begun->length / sizeof *all, first = 0, count = 0;
    while (first < total && by_file(&all[first], file))
        first++;
    while (first + count < total && !by_file(&all[first + count], file))
        count++;
    if (count) {
        *taken = arena_copy(scratch, all + first, count * sizeof *all);
        memmove(all + first, all + first + count, (total - first - count) * sizeof *all);
        begun->length -= (uint32_t)(count * sizeof *all);
    }
    return count;
}

static void note_begun(const struct commit *commit, struct bytes *begun, struct begun_match match)
{
    match.fingerprint = commit->detector->plans[match.rule].fingerprint;
    if (begun->length == MOST_BEGUN * sizeof match)
        counter_bump(commit->inspector->counters, COUNTER_BODY_WATCHES_FULL);
    else if (!bytes_add(begun, commit->pool, slice_of(&match, sizeof match)))
        counter_bump(commit->inspector->counters, COUNTER_DETECT_MEMCAP);
}

void commit_message(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                    const struct finding *findings, size_t count)
{
    const struct message *message = job->sighting.message;
    struct arena *scratch = &commit->inspector->scratch;
    const struct begun_match file = {.transaction = message->transaction,
                                     .part = part_key(message, message->part)};
    struct begun_match *old = NULL;
    size_t old_count = message->has_window ? take_begun(&memory->begun, &file, scratch, &old) : 0;
    struct file_sweep sweep;
    if (message->earlier)
        file_sweep_widen(&sweep, job, scratch);
    /* In the order of the rules, since one may set the flowbit that the next one tests. */
    while (count || old_count) {
        bool triggered = count && (!old_count || findings->rule <= old->rule), open = true;
        struct begun_match match = triggered ? file : *old;
        if (triggered) {
            match.rule = findings->rule;
            open = !commit_plain(commit, memory, job, findings++) &&
                   commit->detector->plans[match.rule].flags & PLAN_LONG;
            count--;
        }
        if (old_count && old->rule == match.rule) {
            old++;
            old_count--;
        }
        if (open && (message->earlier ? sweep_match(commit, memory, &sweep, &match)
                                      : message->more_windows))
            note_begun(commit, &memory->begun, match);
    }
    if (scratch->blocks)
        arena_reset(scratch);
}

void file_watches_renumber(const struct detector *detector, struct bytes *begun)
{
    struct begun_match *matches = (void *)begun->data;
    size_t kept = 0;
    for (size_t i = 0; i < begun->length / sizeof *matches; i++)
        if (detector_find_rule(detector, matches[i].fingerprint, &matches[i].rule))
            matches[kept++] = matches[i];
    begun->length = (uint32_t)(kept * sizeof *matches);
    if (kept)
        qsort(matches, kept, sizeof *matches, by_file_and_rule);
}

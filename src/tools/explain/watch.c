/*
 * Watching one run. Each live flow has a small note of how close it came, and only the closest few
 * have an account. A match waits in a queue until the outputs have judged it, at its batch's end.
 */
#include <limits.h>
#include <search.h>
#include <stdlib.h>

#include "inquiry.h"

struct note {
    const struct flow *flow; /* NULL for a packet without one */
    uint64_t number;
    struct enders enders;
    /* Of the last job, if nothing stood in the rule's way and yet the engine found no match. */
    struct account *puzzle;
    unsigned distance;
    unsigned waiting; /* matches in the queue */
    enum cause cause;
    bool ended, encrypted, gate_opened;
};

struct waiting_match {
    struct note *note;
    struct account *account; /* NULL if it cannot be among the closest */
};

struct watch {
    struct engine_observer engine;
    struct outputs_observer outputs;
    struct subject *subject;
    struct findings *findings;
    bool matches_only;
    void *notes; /* a tree, by flow */
    uint64_t notes_made;
    ARRAY_OF(struct waiting_match) queue;
    size_t judged; /* of the queue */

    /* The job that the engine is at. */
    const struct job *job;
    struct note *note;
};

static int by_flow(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct note *)a)->flow,
              y = (uintptr_t)((const struct note *)b)->flow;
    return (x > y) - (x < y);
}

static struct note *note_of(struct watch *watch, const struct flow *flow)
{
    struct note *const *found = tfind(&(struct note){.flow = flow}, &watch->notes, by_flow);
    if (found)
        return *found;
    struct note *note = must_allocate(1, sizeof *note);
    *note = (struct note){.flow = flow, .number = watch->notes_made++, .distance = UINT_MAX};
    watch->findings->flows += flow != NULL;
    INVARIANT(tsearch(note, &watch->notes, by_flow));
    return note;
}

static bool is_worth_an_account(const struct watch *watch, const struct note *note,
                                unsigned distance)
{
    return distance < note->distance && shortlist_would_take(&watch->findings->closest, distance);
}

/* Takes over the account, which may be NULL. */
static void record(struct watch *watch, struct note *note, enum cause cause, unsigned distance,
                   struct account *account)
{
    if (account && is_worth_an_account(watch, note, distance)) {
        account->distance = distance;
        shortlist_add(&watch->findings->closest, account);
    } else {
        account_free(account);
    }
    if (distance < note->distance) {
        note->distance = distance;
        note->cause = cause;
    }
}

static enum cause main_cause(const struct reading *reading)
{
    return (enum cause)__builtin_ctz(reading->causes);
}

/* Another rule may have changed the flow's memory in the same job, which shows only now. */
static void solve_puzzle(struct watch *watch, struct note *note, const struct flow_memory *memory)
{
    struct reading reading = {0};
    if (note->flow)
        measure_memory(watch->subject, memory, true, &reading);
    word_memory(watch->subject, &reading, note->enders, note->puzzle);
    if (!reading.causes) {
        reading = (struct reading){CAUSE_BIT(CAUSE_UNKNOWN),
                                   .distance = cause_table[CAUSE_UNKNOWN].distance};
        text_add_string(
            &account_add(note->puzzle, CAUSE_UNKNOWN)->detail,
            "Each condition holds for these bytes, but the engine found no match. They "
            "may have come before the flow was ready for the rule, or at a memory cap.");
    }
    record(watch, note, main_cause(&reading), reading.distance, note->puzzle);
    note->puzzle = NULL;
}

/* Adds what is known only at the flow's end. */
static void close_note(struct watch *watch, struct note *note)
{
    struct account *account = shortlist_find(&watch->findings->closest, note->number);
    bool hidden =
        note->encrypted && (note->cause == CAUSE_PROTOCOL ||
                            (watch->subject->scope == SCOPE_PAYLOADS &&
                             (note->cause == CAUSE_BUFFER || note->cause == CAUSE_OPTION)));
    if (hidden && account)
        text_add_string(
            &account_add(account, CAUSE_ENCRYPTED)->detail,
            "The flow is encrypted after its handshake, so rules cannot see what it carries.");
    if (hidden)
        note->cause = MIN_OF(note->cause, CAUSE_ENCRYPTED);
    for (size_t i = 0; account && note->gate_opened && i < account->obstacles.count; i++)
        if (account->obstacles.items[i].cause == CAUSE_FLOWBIT)
            text_add_string(&account->obstacles.items[i].detail,
                            " The test held only later in the flow.");
    uint64_t *tally =
        note->flow ? watch->findings->flows_by_cause : watch->findings->flowless_by_cause;
    tally[note->cause] += note->distance != UINT_MAX;
    free(note);
}

/* The engine has moved on from the job at hand. */
static void leave_job(struct watch *watch)
{
    struct note *note = watch->note;
    watch->note = NULL;
    if (!note || (note->flow && !note->ended))
        return;
    if (note->puzzle)
        solve_puzzle(watch, note, NULL);
    tdelete(note, &watch->notes, by_flow);
    note->ended = true;
    if (!note->waiting)
        close_note(watch, note);
}

static void weigh_job(struct watch *watch, struct note *note, const struct flow_memory *memory)
{
    struct subject *subject = watch->subject;
    struct reading reading = measure_job(subject, watch->job, memory);
    if (!reading.causes) {
        if (note->distance > cause_table[CAUSE_PASS].distance)
            note->puzzle = account_new(subject, note->number, watch->job, &reading);
        return;
    }
    /* What an undecided flow lacks says little, once its protocol turns out to be the rule's. */
    if (note->cause == CAUSE_PROTOCOL && !(reading.causes & CAUSE_BIT(CAUSE_PROTOCOL))) {
        shortlist_remove(&watch->findings->closest, note->number);
        note->distance = UINT_MAX;
    }
    struct account *account = NULL;
    if (is_worth_an_account(watch, note, reading.distance)) {
        account = account_new(subject, note->number, watch->job, &reading);
        word_obstacles(subject, watch->job, &reading, account);
        word_memory(subject, &reading, note->enders, account);
    }
    if (reading.distance < note->distance)
        note->gate_opened = false;
    else if (!(reading.causes & CAUSE_BIT(CAUSE_FLOWBIT)))
        note->gate_opened = true;
    record(watch, note, main_cause(&reading), reading.distance, account);
}

static void on_job(struct engine_observer *observer, const struct flow *flow, const struct job *job,
                   const struct flow_memory *memory)
{
    struct watch *watch = (struct watch *)observer;
    leave_job(watch);
    struct note *note = watch->note = note_of(watch, flow);
    watch->job = job;
    note->ended = job->flags & JOB_FLOW_END;
    note->encrypted |=
        job->flags & JOB_PACKET && job->sighting.packet->payload_length && !job->payload.length;
    if (note->puzzle)
        solve_puzzle(watch, note, memory);
    if (!watch->matches_only && note->distance && !note->ended)
        weigh_job(watch, note, memory);
}

static struct watch *watch_of(struct outputs_observer *observer)
{
    return (struct watch *)(void *)((char *)observer - offsetof(struct watch, outputs));
}

static void on_match(struct outputs_observer *observer, const struct rule *rule)
{
    struct watch *watch = watch_of(observer);
    struct note *note = watch->note;
    if (rule->action == ACTION_PASS)
        note->enders.pass = rule;
    else if (rule->action == ACTION_DROP)
        note->enders.drop = rule;
    if (rule != watch->subject->rule)
        return;
    account_free(note->puzzle);
    note->puzzle = NULL;
    struct account *account = NULL;
    if (is_worth_an_account(watch, note, 0)) {
        struct reading reading = measure_job(watch->subject, watch->job, NULL);
        account = account_new(watch->subject, note->number, watch->job, &reading);
    }
    note->waiting++;
    *ARRAY_PUSH(&watch->queue) = (struct waiting_match){note, account};
}

static void on_judgement(struct outputs_observer *observer, const struct rule *rule,
                         const struct judgement *judgement)
{
    struct watch *watch = watch_of(observer);
    leave_job(watch);
    if (rule != watch->subject->rule)
        return;
    struct waiting_match match = watch->queue.items[watch->judged++];
    if (watch->judged == watch->queue.count)
        watch->judged = watch->queue.count = 0;
    enum cause cause = cause_of_fate(watch->subject, judgement->fate);
    watch->findings->matches += cause != CAUSE_XBIT && cause != CAUSE_DATASET;
    watch->findings->alerts += cause == CAUSE_NONE;
    if (match.account)
        word_judgement(watch->subject, judgement, match.account);
    record(watch, match.note, cause, cause_table[cause].distance, match.account);
    if (!--match.note->waiting && match.note->ended)
        close_note(watch, match.note);
}

static void free_note(void *note)
{
    account_free(((struct note *)note)->puzzle);
    free(note);
}

bool watch_trial(struct subject *subject, struct trial_runner *runner, struct trial trial,
                 bool matches_only, struct findings *findings, struct error *error)
{
    struct watch watch = {
        .engine = {.job = on_job},
        .outputs = {on_match, on_judgement},
        .subject = subject,
        .findings = findings,
        .matches_only = matches_only,
    };
    trial.engine_observer = &watch.engine;
    trial.outputs_observer = &watch.outputs;
    bool done = runner->run(runner, &trial, error);
    leave_job(&watch);
    findings->packets = trial.packets;
    tdestroy(watch.notes, free_note);
    free(watch.queue.items);
    return done;
}

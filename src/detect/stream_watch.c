/*
 * A stream is scanned once, so a rule whose fast pattern has been seen and whose other parts have
 * not is watched: it is verified again as bytes come, for as long as the fast pattern is in the
 * look-back. A long rule then waits for the sweep of the burst that held its fast pattern. A rule
 * that has fired is remembered too, so that the same bytes never raise it twice.
 */
#include <stdlib.h>

#include "commit.h"

enum {
    REMEMBERED_BYTES = 256 << 10, /* how far behind a retransmission can be and not alert again */
    FREE_WATCHES = 8,             /* with more, rounds of verification wait for some bytes */
};

struct watch {
    uint64_t fired_until; /* bytes before this offset are spent */
    /* The end of the last segment that held its fast pattern; 0 if the rule is not pending. */
    uint64_t triggered_until;
    uint64_t begun_until; /* the same for sweeps, which outlast the look-back */
    uint64_t fingerprint; /* finds the rule again after a reload */
    uint32_t rule;
    uint16_t answered;   /* the low bits of the other direction's size, when `barred` */
    uint8_t awaited;     /* see progress_allows */
    bool chunk_only : 1; /* the fast pattern counts until the chunk ends */
    bool barred : 1;     /* a flowbit test failed: it is given up once the other side speaks */
};

struct turn {
    struct watch watch;
    const struct finding *finding; /* NULL if the job lacks the rule's fast pattern */
};

/* Where the job's bytes end in the stream. */
static uint64_t end_of(const struct job *job)
{
    return job->window.bytes.length ? job->window.start + job->window.bytes.length
                                    : job->payload_end;
}

static uint16_t answer_size(const struct job *job)
{
    return (uint16_t)job->sighting.stream_sizes[!job->sighting.direction];
}

static void fire_watched(const struct commit *commit, struct flow_memory *memory,
                         const struct job *job, struct watch *watch, enum outcome outcome)
{
    watch->fired_until = MAX_OF(watch->fired_until, end_of(job));
    if (!(job->flags & JOB_SWEEP) || watch->triggered_until <= end_of(job))
        watch->triggered_until = 0;
    if (watch->begun_until <= end_of(job))
        watch->begun_until = 0;
    commit_fire(commit, memory, job, &commit->detector->plans[watch->rule], outcome);
}

static void commit_triggered(const struct commit *commit, struct flow_memory *memory,
                             const struct job *job, struct watch *watch, enum outcome outcome)
{
    const struct plan *plan = &commit->detector->plans[watch->rule];
    bool open = gate_is_open(plan, memory, job);
    if (!open)
        outcome = OUTCOME_NO;
    else if (outcome == OUTCOME_UNTRIED ||
             (outcome == OUTCOME_STREAM && watch->fired_until > job->window.start))
        outcome = plan_verify(plan, commit->inspector, job, watch->fired_until);
    bool spent = job->flags & JOB_APART && !(plan->flags & PLAN_ON_PACKET) &&
                 watch->fired_until + job->payload.length > job->payload_end;
    if (outcome != OUTCOME_NO && !spent) {
        fire_watched(commit, memory, job, watch, outcome);
    } else if (job->window.bytes.length) {
        watch->triggered_until = end_of(job);
        watch->awaited = watch->begun_until ? watch->awaited : 0;
        watch->begun_until = plan->flags & PLAN_LONG ? end_of(job) : 0;
        watch->barred = !open;
        watch->answered = answer_size(job);
        watch->chunk_only = !open || plan->flags & PLAN_ANCHORED;
    }
}

/* A match that is still to be found holds the last fast pattern, so it lies around that. */
static void finish_short_watch(const struct commit *commit, struct flow_memory *memory,
                               const struct job *job, struct watch *watch)
{
    const struct plan *plan = &commit->detector->plans[watch->rule];
    uint64_t end = watch->triggered_until + plan->span;
    uint64_t from = MAX_OF(plan_fresh_start(plan, job), watch->fired_until);
    struct job near = *job;
    near.window.bytes = slice_head(job->window.bytes, end - job->window.start);
    if (rule_applies(plan->rule, &job->sighting) &&
        plan_matches_stream(plan, commit->inspector, &near, from))
        fire_watched(commit, memory, job, watch, OUTCOME_STREAM);
    else if (end <= end_of(job))
        watch->triggered_until = 0;
}

static void commit_pending(const struct commit *commit, struct flow_memory *memory,
                           const struct job *job, struct watch *watch, bool due)
{
    const struct stream_window *window = &job->window;
    const struct plan *plan = &commit->detector->plans[watch->rule];
    if (!watch->triggered_until || !window->bytes.length)
        return;
    if (watch->triggered_until <= window->start + (watch->chunk_only ? window->chunk : 0) ||
        (watch->barred && watch->answered != answer_size(job)))
        watch->triggered_until = 0;
    else if (due && plan->span)
        finish_short_watch(commit, memory, job, watch);
    else if (due && gate_is_open(plan, memory, job) && rule_applies(plan->rule, &job->sighting) &&
             plan_matches_stream(plan, commit->inspector, job, watch->fired_until))
        fire_watched(commit, memory, job, watch, OUTCOME_STREAM);
}

static bool round_is_due(struct flow_memory *memory, const struct job *job, size_t watches)
{
    const struct stream_window *window = &job->window;
    uint64_t *verified = &memory->verified[job->sighting.side];
    size_t wait = watches > FREE_WATCHES ? MIN_OF(2 * watches, LONGEST_WAIT) : 0;
    bool last_chance = job->flags & JOB_STREAM_END || window->fresh == window->bytes.length ||
                       window->bytes.length - window->chunk >= STREAM_CHUNK;
    if (!window->bytes.length || (end_of(job) - *verified < wait && !last_chance))
        return false;
    *verified = end_of(job);
    return true;
}

static bool is_worth_keeping(const struct watch *watch, const struct job *job)
{
    return ((watch->triggered_until || watch->begun_until) && !(job->flags & JOB_STREAM_END)) ||
           (watch->fired_until && (!job->window.bytes.length ||
                                   watch->fired_until + REMEMBERED_BYTES > job->window.start));
}

/* Merges the findings with the watched rules. Both are in the rules' order. */
static void line_up(turn_list *turns, const struct bytes *watched, const struct finding *finding,
                    size_t count)
{
    const struct watch *old = (const void *)watched->data;
    size_t old_count = watched->length / sizeof *old;
    for (turns->count = 0; count || old_count;) {
        bool triggered = count && (!old_count || finding->rule <= old->rule);
        struct turn turn = {.watch.rule = triggered ? finding->rule : old->rule};
        if (old_count && old->rule == turn.watch.rule) {
            turn.watch = *old++;
            old_count--;
        }
        if (triggered) {
            turn.finding = finding++;
            count--;
        }
        *ARRAY_PUSH(turns) = turn;
    }
}

static void take_turn(const struct commit *commit, struct flow_memory *memory,
                      const struct job *job, struct turn *turn, bool due)
{
    const struct plan *plan = &commit->detector->plans[turn->watch.rule];
    if (!turn->finding)
        commit_pending(commit, memory, job, &turn->watch, due);
    else if (plan->kind == KIND_RAW && plan->flags & PLAN_ON_STREAM)
        commit_triggered(commit, memory, job, &turn->watch, turn->finding->outcome);
    else
        commit_plain(commit, memory, job, turn->finding);
}

void commit_stream(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                   const struct finding *findings, size_t count)
{
    struct bytes *watched = &memory->watched[job->sighting.side];
    turn_list *turns = &commit->inspector->turns;
    bool due =
        round_is_due(memory, job, commit->in_line ? 0 : watched->length / sizeof(struct watch));
    if (!count && !due)
        return;
    line_up(turns, watched, findings, count);
    /* As in Suricata, the rules that see the packet go before those that see only the stream. */
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < turns->count; i++) {
            const struct plan *plan = &commit->detector->plans[turns->items[i].watch.rule];
            if (round == (plan->kind == KIND_RAW && !(plan->flags & PLAN_ON_PACKET)))
                take_turn(commit, memory, job, &turns->items[i], due);
        }
    }
    watched->length = 0;
    bool awaits_bytes = false, awaits_sweep = false;
    for (size_t i = 0; i < turns->count; i++) {
        struct watch *watch = &turns->items[i].watch;
        if (turns->items[i].finding)
            watch->fingerprint = commit->detector->plans[watch->rule].fingerprint;
        if (!is_worth_keeping(watch, job))
            continue;
        awaits_bytes |= watch->triggered_until > 0;
        awaits_sweep |= watch->begun_until > 0;
        if (LIKELY(watched->capacity - watched->length >= sizeof *watch)) {
            memcpy(watched->data + watched->length, watch, sizeof *watch);
            watched->length += sizeof *watch;
        } else if (!bytes_add(watched, commit->pool, slice_of(watch, sizeof *watch))) {
            counter_bump(commit->inspector->counters, COUNTER_DETECT_MEMCAP);
        }
    }
    memory->awaits_bytes[job->sighting.side] = awaits_bytes;
    memory->awaits_sweep[job->sighting.side] = awaits_sweep;
}

static void sweep_watch(const struct commit *commit, struct flow_memory *memory,
                        const struct job *job, struct watch *watch)
{
    const struct plan *plan = &commit->detector->plans[watch->rule];
    uint64_t start = plan_sweep_start(plan, &job->window);
    bool in_reach = watch->begun_until > start, open = gate_is_open(plan, memory, job);
    bool due =
        commit->in_line
            ? progress_allows(plan->rule, BUFFER_BIT(BUFFER_PAYLOAD),
                              slice_from(job->window.bytes, start - job->window.start),
                              end_of(job) - memory->swept[job->sighting.side], &watch->awaited)
            : plan_sweep_is_due(plan, job);
    if (in_reach && open && due && rule_applies(plan->rule, &job->sighting) &&
        plan_matches_stream(plan, commit->inspector, job, MAX_OF(start, watch->fired_until))) {
        fire_watched(commit, memory, job, watch, OUTCOME_STREAM);
    } else if (!in_reach || job->flags & JOB_STREAM_END) {
        counter_add(commit->inspector->counters, COUNTER_REACH_EXCEEDED, open && start > 0);
        watch->begun_until = 0;
    }
}

void commit_sweep(const struct commit *commit, struct flow_memory *memory, const struct job *job)
{
    const struct bytes *watched = &memory->watched[job->sighting.side];
    struct watch *watches = (void *)watched->data;
    bool awaits_sweep = false;
    for (size_t i = 0; i < watched->length / sizeof *watches; i++) {
        if (watches[i].begun_until)
            sweep_watch(commit, memory, job, &watches[i]);
        awaits_sweep |= watches[i].begun_until > 0;
    }
    memory->awaits_sweep[job->sighting.side] = awaits_sweep;
    memory->swept[job->sighting.side] = end_of(job);
}

static int by_rule(const void *a, const void *b)
{
    const struct watch *x = a, *y = b;
    return (x->rule > y->rule) - (x->rule < y->rule);
}

void stream_watches_renumber(const struct detector *detector, struct bytes *watched)
{
    struct watch *watches = (void *)watched->data;
    size_t kept = 0;
    for (size_t i = 0; i < watched->length / sizeof *watches; i++)
        if (detector_find_rule(detector, watches[i].fingerprint, &watches[i].rule))
            watches[kept++] = watches[i];
    watched->length = (uint32_t)(kept * sizeof *watches);
    if (kept)
        qsort(watches, kept, sizeof *watches, by_rule);
}

/* Commit applies a flow's findings in order, using and updating what the flow remembers. */
#include "commit.h"
#include "sounder/proto.h"

#include "sounder/captures.h"

enum { MOST_REMEMBERED_MATCHES = 128 };

struct fired {
    uint64_t transaction, fingerprint;
    uint64_t part; /* a part_key */
};

void flow_memory_free(struct flow_memory *memory, struct pool *pool)
{
    flow_variables_free(&memory->variables, pool);
    bytes_free(&memory->watched[0], pool);
    bytes_free(&memory->watched[1], pool);
    bytes_free(&memory->begun, pool);
    bytes_free(&memory->early, pool);
    bytes_free(&memory->fired, pool);
    bytes_free(&memory->captures, pool);
}

/*
 * As in Suricata, a flow that a drop rule would have cut off raises no more alerts. The drop takes
 * hold at the receiver's next packet, so bytes that were already on their way are still inspected.
 * A rule that a threshold or an xbit may hold back cuts nothing off, since only the merge knows
 * whether it fires.
 */
static void note_drop(struct flow_memory *memory, const struct job *job, const struct plan *plan)
{
    const struct sighting *sighting = &job->sighting;
    const struct shared_options *shared = plan->rule->shared_options;
    if (memory->dropped || !sighting->totals || (shared && shared_options_test(shared)))
        return;
    memory->dropped = true;
    memory->dropper = sighting->direction;
    memory->drop_after = sighting->totals->packets[!sighting->direction];
}

struct second_run {
    const struct plan *plan;
    struct inspector *inspector;
    const struct job *job;
};

static bool run_again(void *context)
{
    const struct second_run *run = context;
    return plan_verify(run->plan, run->inspector, run->job, 0) != OUTCOME_NO;
}

/* Suricata sees TCP data when the receiver acknowledges it, so that packet is still inspected. */
static void note_bypass(struct flow_memory *memory, const struct job *job)
{
    const struct sighting *sighting = &job->sighting;
    if (memory->bypassed || !sighting->totals)
        return;
    const uint32_t *packets = sighting->totals->packets;
    bool waits = sighting->key->protocol == IP_TCP && (sighting->message || job->payload.length);
    memory->bypassed = true;
    memory->last_inspected[sighting->direction] = waits ? UINT32_MAX : packets[sighting->direction];
    memory->last_inspected[!sighting->direction] = packets[!sighting->direction] + waits;
}

static void apply_effects(const struct commit *commit, struct flow_memory *memory,
                          const struct job *job, const struct plan *plan)
{
    struct inspector *inspector = commit->inspector;
    unsigned effects = plan->rule->effects;
    if (effects & EFFECT_CAPTURES)
        captures_keep(&memory->captures, commit->pool, inspector->counters,
                      verifier_capture(inspector->verifier, run_again,
                                       &(struct second_run){plan, inspector, job}),
                      job->sighting.frame_number);
    memory->stores |= (uint8_t)(effects & EFFECTS_OF_STORING);
    if (effects & EFFECT_BYPASS)
        note_bypass(memory, job);
    if (effects & EFFECT_UNLOGS && !flow_variables_unlog(&memory->variables, commit->pool))
        counter_bump(inspector->counters, COUNTER_DETECT_MEMCAP);
}

/* Whether the rule's pass or drop holds for the rest of the flow. */
static bool holds_for_flow(const struct commit *commit, const struct job *job,
                           const struct plan *plan, enum outcome outcome)
{
    const struct sighting *sighting = &job->sighting;
    if (plan->flags & PLAN_WHOLE_FLOW || !commit->in_line)
        return plan->flags & PLAN_WHOLE_FLOW || outcome == OUTCOME_STREAM;
    if (sighting->key->protocol != IP_TCP || !(sighting->facts & FACT_ESTABLISHED))
        return false;
    /* Also if one segment matched by itself: its stream cannot go on without it. */
    return outcome == OUTCOME_STREAM || (plan->rule->action != ACTION_PASS &&
                                         plan->kind == KIND_RAW && plan->flags & PLAN_ON_STREAM);
}

void commit_fire(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                 const struct plan *plan, enum outcome outcome)
{
    const struct rule *rule = plan->rule;
    if (UNLIKELY(memory->variables.of_transactions.length))
        counter_add(commit->inspector->counters, COUNTER_TRANSACTION_BITS_LIMIT,
                    flow_variables_trim(&memory->variables));
    if (UNLIKELY(rule->effects))
        apply_effects(commit, memory, job, plan);
    if (rule->flow_options && job->sighting.totals &&
        !flow_options_apply(rule->flow_options, &memory->variables, commit->pool))
        counter_bump(commit->inspector->counters, COUNTER_DETECT_MEMCAP);
    bool silent = rule->flags & RULE_NO_ALERT;
    bool whole_flow = holds_for_flow(commit, job, plan, outcome);
    if (rule->action == ACTION_PASS && !commit->in_line)
        memory->passed |= whole_flow;
    if (rule->action != ACTION_PASS || rule->flags & RULE_PASS_ALERTS)
        memory->alerted |= !silent;
    if (rule->action == ACTION_DROP && whole_flow && !commit->in_line)
        note_drop(memory, job, plan);
    if (!silent || (commit->in_line && rule->action != ACTION_ALERT) || rule->shared_options ||
        rule->action == ACTION_PASS || rule->effects & EFFECTS_OF_STORING)
        commit->matched(commit->context, rule, &job->sighting,
                        outcome == OUTCOME_STREAM || job->sighting.message ? job_raw_bytes(job)
                                                                           : job->payload,
                        whole_flow);
    if (UNLIKELY(rule->effects & EFFECT_CAPTURES))
        captures_end_alert(&memory->captures);
}

static struct fired fired_entry(const struct commit *commit, const struct message *message,
                                uint32_t number)
{
    const buffer_set of_files = BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME) |
                                BUFFER_BIT(BUFFER_FILE_MAGIC) | BUFFER_BIT(BUFFER_FILE_BEGUN);
    const struct plan *plan = &commit->detector->plans[number];
    uint32_t part = plan->rule->buffers & of_files ? message->part : 0;
    uint64_t key = part_key(message, part);
    if (protocol_table[message->app]->traits & TRAIT_FIRES_ONCE)
        key |= TO_CLIENT; /* for both directions */
    return (struct fired){message->transaction, plan->fingerprint, key};
}

static bool has_fired(const struct flow_memory *memory, struct fired entry)
{
    for (size_t at = 0; at < memory->fired.length; at += sizeof entry)
        if (memcmp(memory->fired.data + at, &entry, sizeof entry) == 0)
            return true;
    return false;
}

static void remember(const struct commit *commit, struct flow_memory *memory, struct fired entry)
{
    if (memory->fired.length == MOST_REMEMBERED_MATCHES * sizeof entry)
        bytes_drop_front(&memory->fired, memory->fired.length / 2);
    if (!bytes_add(&memory->fired, commit->pool, slice_of(&entry, sizeof entry)))
        counter_bump(commit->inspector->counters, COUNTER_DETECT_MEMCAP);
}

bool commit_plain(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                  const struct finding *finding)
{
    const struct plan *plan = &commit->detector->plans[finding->rule];
    const struct message *message = job->sighting.message;
    bool repeats =
        message && plan->flags & PLAN_REPEATS && message->transaction != TRANSACTION_NONE;
    if (!gate_is_open(plan, memory, job))
        return false;
    if (repeats && has_fired(memory, fired_entry(commit, message, finding->rule)))
        return true;
    enum outcome outcome = finding->outcome;
    if (outcome == OUTCOME_UNTRIED)
        outcome = plan_verify(plan, commit->inspector, job, 0);
    if (outcome == OUTCOME_NO)
        return false;
    if (repeats)
        remember(commit, memory, fired_entry(commit, message, finding->rule));
    commit_fire(commit, memory, job, plan, outcome);
    return true;
}

void detect_commit(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                   const struct finding *findings, size_t count)
{
    if (memory->detector != commit->detector->identity) {
        memory->detector = commit->detector->identity;
        stream_watches_renumber(commit->detector, &memory->watched[0]);
        stream_watches_renumber(commit->detector, &memory->watched[1]);
        file_watches_renumber(commit->detector, &memory->begun);
        early_watches_renumber(commit->detector, &memory->early);
    }
    memory->variables.transaction = transaction_key(job->sighting.message);
    if (memory->passed || flow_memory_drops(memory, job) || flow_memory_bypasses(memory, job)) {
        counter_add(commit->inspector->counters, COUNTER_PASSED_JOBS, count > 0);
    } else if (job->sighting.message && UNLIKELY(job->sighting.message->is_early)) {
        commit_early(commit, memory, job, findings, count);
    } else if (job->sighting.message) {
        if (UNLIKELY(memory->early.length) && job->sighting.message->has_window)
            early_watches_follow(&memory->early, job->sighting.message);
        commit_message(commit, memory, job, findings, count);
    } else if (job->flags & JOB_SWEEP) {
        commit_sweep(commit, memory, job);
    } else if (job->window.bytes.length || job->flags & JOB_APART) {
        commit_stream(commit, memory, job, findings, count);
    } else {
        for (size_t i = 0; i < count; i++)
            commit_plain(commit, memory, job, &findings[i]);
    }
}

#include "sounder/describe.h"
#include "sounder/rarity.h"

#include "commit.h"
#include "views.h"

uint32_t detector_number_of(const struct detector *detector, const struct rule *rule)
{
    uint32_t number = 0;
    while (number < detector->rule_count && detector->plans[number].rule != rule)
        number++;
    INVARIANT(number < detector->rule_count);
    return number;
}

struct rule_description detector_describe(const struct detector *detector, uint32_t number)
{
    static const enum rule_scope scopes[] = {
        [KIND_ADDRESSES] = SCOPE_FIRST_PACKETS,
        [KIND_HEADERS] = SCOPE_PACKETS,
        [KIND_RAW] = SCOPE_PAYLOADS,
        [KIND_MESSAGE] = SCOPE_MESSAGES,
    };
    static const enum literal_search searches[] = {
        [FAST_PATTERN_NONE] = SEARCH_NONE,
        [FAST_PATTERN_FLOATING] = SEARCH_ANYWHERE,
        [FAST_PATTERN_ANCHORED] = SEARCH_AT_OFFSET,
        [FAST_PATTERN_SUFFIX] = SEARCH_AT_END,
    };
    const struct plan *plan = &detector->plans[number];
    const struct fast_pattern *fast = &detector->fast_patterns[number];
    return (struct rule_description){
        .scope = scopes[plan->kind],
        .on_segments = plan->flags & PLAN_ON_PACKET,
        .on_stream = plan->flags & PLAN_ON_STREAM,
        .from_chunk = plan->flags & PLAN_ANCHORED,
        .waits_for_end = plan->flags & PLAN_NEEDS_END,
        .search = searches[fast->kind],
        .literal = slice_of(fast->literal.bytes, fast->literal.length),
        .section = fast->kind == FAST_PATTERN_NONE ? NULL : &plan->rule->sections[fast->section],
        .first = fast->first,
        .last = fast->last,
        .rarity =
            rarity_of(slice_of(fast->literal.bytes, fast->literal.length), fast->literal.nocase),
        .nocase = fast->literal.nocase,
    };
}

static bool list_view(void *context, const struct plan *plan, const struct job *job,
                      struct slice raw)
{
    (void)plan;
    struct job_views *views = context;
    INVARIANT(views->count < MOST_VIEWS);
    views->items[views->count++] = (struct job_view){&job->sighting, raw};
    return false;
}

/* Whether the rule is in one of the groups that inspection searches for such a job. */
static bool is_searched(const struct plan *plan, const struct job *job)
{
    if (job->sighting.message)
        return plan->kind == KIND_MESSAGE && job->sighting.message->fresh;
    if (plan->kind == KIND_ADDRESSES)
        return job->flags & JOB_PACKET && job->flags & JOB_FIRST;
    return plan->kind == KIND_RAW || (plan->kind == KIND_HEADERS && job->flags & JOB_PACKET);
}

struct job_views detector_views(const struct detector *detector, uint32_t number,
                                const struct job *job, struct arena *arena)
{
    const struct plan *plan = &detector->plans[number];
    const struct message *message = job->sighting.message;
    struct job_views views = {0};
    if (!(job->flags & JOB_SWEEP) && is_searched(plan, job))
        try_views(plan, job, 0, list_view, &views);
    if (!(plan->flags & PLAN_LONG))
        return views;
    if (job->flags & JOB_SWEEP && plan_sweep_is_due(plan, job)) {
        try_stream(plan, job, plan_sweep_start(plan, &job->window), 0, list_view, &views);
    } else if (plan->kind == KIND_MESSAGE && message && message->earlier) {
        struct file_sweep *sweep = ARENA_NEW(arena, struct file_sweep);
        file_sweep_widen(sweep, job, arena);
        try_views(plan, &sweep->job, 0, list_view, &views);
    }
    return views;
}

bool detector_takes_frame(const struct rule *rule, const struct flow_key *key)
{
    return rule_runs_over(rule, key->ip_version ? transport_of(key->protocol) : OVER_NOTHING);
}

#include "sounder/describe.h"

#include "detector.h"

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
        .rarity = fast->bits,
        .nocase = fast->literal.nocase,
    };
}

/* The functions below list what plan_verify tries, in its order. */

static struct job_views views_of_message(const struct plan *plan, const struct job *job)
{
    const struct stream_window *window = &job->window;
    if (!window->bytes.length || !(plan->rule->buffers & BUFFER_BIT(BUFFER_PAYLOAD)))
        return (struct job_views){{job->payload}, 1};
    struct slice whole = job_message_bytes(job);
    bool began_earlier = window->continues &&
                         (whole.length == window->message_length || !(plan->flags & PLAN_ANCHORED));
    return (struct job_views){{slice_from(window->bytes, window->chunk), whole},
                              began_earlier ? 2 : 1};
}

static struct job_views views_of_payload(const struct plan *plan, const struct job *job)
{
    const struct stream_window *window = &job->window;
    struct job_views views = {0};
    if (job->flags & JOB_SWEEP && !(plan->flags & PLAN_LONG))
        return views;
    bool by_itself = plan->flags & PLAN_ON_PACKET || !(job->flags & JOB_STREAMED) ||
                     (job->flags & JOB_APART && !(plan->flags & (PLAN_NEEDS_END | PLAN_GATED)));
    if (job->flags & JOB_PACKET && !(plan->rule->flags & RULE_STREAM_ONLY) && by_itself)
        views.raw[views.count++] = job->payload;
    if (!(plan->flags & PLAN_ON_STREAM) || !window->bytes.length ||
        (plan->flags & PLAN_NEEDS_END && !(job->flags & JOB_SETTLED)))
        return views;
    if (plan->flags & (PLAN_ANCHORED | PLAN_NEEDS_END))
        views.raw[views.count++] = slice_from(window->bytes, window->chunk);
    if (!(plan->flags & PLAN_ANCHORED))
        views.raw[views.count++] =
            job->flags & JOB_SWEEP
                ? slice_from(window->bytes, plan_sweep_start(plan, window) - window->start)
                : window->bytes;
    return views;
}

struct job_views detector_views(const struct detector *detector, uint32_t number,
                                const struct job *job)
{
    const struct plan *plan = &detector->plans[number];
    const struct message *message = job->sighting.message;
    if (message)
        return plan->kind == KIND_MESSAGE && message->fresh ? views_of_message(plan, job)
                                                            : (struct job_views){0};
    if (plan->kind == KIND_RAW)
        return views_of_payload(plan, job);
    bool tried =
        job->flags & JOB_PACKET &&
        (plan->kind == KIND_HEADERS || (plan->kind == KIND_ADDRESSES && job->flags & JOB_FIRST));
    return (struct job_views){{job->payload}, tried};
}

bool detector_drops(const struct flow_memory *memory, const struct job *job)
{
    return memory->dropped && job->sighting.packet &&
           job->sighting.totals->packets[!memory->dropper] > memory->drop_after;
}

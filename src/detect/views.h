/*
 * Which bytes of a job a rule sees as its payload. Each such view is passed to a function, until
 * that returns true. The engine passes one that verifies the rule, and `explain` one that lists the
 * views. It is all inline, so that the engine's call is direct.
 */
#pragma once

#include "detector.h"

typedef bool view_test(void *context, const struct plan *plan, const struct job *job,
                       struct slice raw);

/*
 * Bytes before the stream offset `from` do not count. `tried` is how many of the window's last
 * bytes have been tried by themselves already.
 */
static inline bool try_stream(const struct plan *plan, const struct job *job, uint64_t from,
                              size_t tried, view_test *test, void *context)
{
    const struct stream_window *window = &job->window;
    if (!(plan->flags & PLAN_ON_STREAM) || !window->bytes.length ||
        (plan->flags & PLAN_NEEDS_END && !(job->flags & JOB_SETTLED)))
        return false;
    size_t skip = (size_t)MIN_OF(from - MIN_OF(from, window->start), window->bytes.length);
    struct slice allowed = slice_from(window->bytes, skip);
    struct slice chunk = slice_from(window->bytes, window->chunk);
    if (plan->flags & (PLAN_ANCHORED | PLAN_NEEDS_END)) {
        bool whole_chunk = chunk.length <= allowed.length;
        if (whole_chunk && chunk.length != tried && test(context, plan, job, chunk))
            return true;
        if (plan->flags & PLAN_ANCHORED || allowed.length == chunk.length)
            return false;
    }
    return allowed.length && allowed.length != tried && test(context, plan, job, allowed);
}

static inline bool sees_packet(const struct plan *plan, const struct job *job)
{
    if (!(job->flags & JOB_PACKET))
        return job->flags & JOB_APART &&
               !(plan->flags & (PLAN_ON_PACKET | PLAN_ANCHORED | PLAN_NEEDS_END | PLAN_GATED));
    if (plan->rule->flags & RULE_STREAM_ONLY)
        return false;
    return plan->flags & PLAN_ON_PACKET || !(job->flags & JOB_STREAMED) ||
           (job->flags & JOB_APART && !(plan->flags & (PLAN_NEEDS_END | PLAN_GATED)));
}

static inline bool try_message(const struct plan *plan, const struct job *job, view_test *test,
                               void *context)
{
    if (!(plan->rule->buffers & BUFFER_BIT(BUFFER_PAYLOAD)) || !job->window.bytes.length)
        return test(context, plan, job, job->payload);
    /* The raw part of such a rule belongs to this message, so it sees no earlier one. */
    struct slice chunk = slice_from(job->window.bytes, job->window.chunk);
    if (test(context, plan, job, chunk))
        return true;
    struct slice whole = job_message_bytes(job);
    bool has_start = whole.length == job->window.message_length;
    return job->window.continues && whole.length > chunk.length &&
           (has_start || !(plan->flags & PLAN_ANCHORED)) && test(context, plan, job, whole);
}

static inline enum outcome try_views(const struct plan *plan, const struct job *job, uint64_t from,
                                     view_test *test, void *context)
{
    if (plan->kind != KIND_RAW)
        return try_message(plan, job, test, context) ? OUTCOME_PACKET : OUTCOME_NO;
    bool on_packet = sees_packet(plan, job);
    if (on_packet && test(context, plan, job, job->payload))
        return OUTCOME_PACKET;
    return try_stream(plan, job, from, on_packet ? job->payload.length : 0, test, context)
               ? OUTCOME_STREAM
               : OUTCOME_NO;
}

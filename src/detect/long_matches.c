/* Which rules can have a match that is longer than a window, and how many bytes they need. */
#include "detector.h"
#include "sounder/file.h"

/* A match without an upper bound is given its least length, plus that of a short match. */
static uint64_t stated_length(struct match_span span)
{
    if (span.most != UNBOUNDED)
        return span.most;
    return span.least > STREAM_SHORT_MATCH ? (uint64_t)span.least + STREAM_SHORT_MATCH : 0;
}

/* When the list is full, its last entry stands for all the shorter ones. */
static void add_look(struct long_stream_matches *matches, struct long_look look)
{
    struct long_look *looks = matches->looks, *last = &looks[MOST_LONG_LOOKS - 1];
    bool full = matches->count == MOST_LONG_LOOKS;
    if (!full || look.lookback > last->lookback) {
        matches->count += !full;
        size_t at = matches->count - 1;
        for (; at && looks[at - 1].lookback < look.lookback; at--)
            looks[at] = looks[at - 1];
        looks[at] = look;
    }
    if (full)
        *last = (struct long_look){NULL, APPS_ANY, last->lookback};
}

static void plan_stream(struct plan *plan, struct long_matches *matches)
{
    const struct rule *rule = plan->rule;
    struct match_span span = {0, rule->section_count > 1 ? UNBOUNDED : 0};
    for (size_t i = 0; i < rule->section_count; i++) {
        struct match_span one = section_span(&rule->sections[i]);
        span = (struct match_span){MAX_OF(span.least, one.least), MAX_OF(span.most, one.most)};
    }
    if (span.most <= STREAM_SHORT_MATCH) {
        if (!(plan->flags & (PLAN_ANCHORED | PLAN_NEEDS_END | PLAN_GATED)) && !rule->test_count)
            plan->span = (uint16_t)span.most;
        return;
    }
    plan->flags |= PLAN_LONG;
    uint64_t length = MIN_OF(stated_length(span), MOST_REACH);
    if (length > STREAM_LOOKBACK)
        plan->lookback = (uint8_t)(64 - __builtin_clzll(length - 1));
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        if (!(rule->directions >> direction & 1))
            continue;
        matches->streams[direction].any = true;
        if (plan->lookback)
            add_look(&matches->streams[direction],
                     (struct long_look){rule->services ? NULL : rule_server_ports(rule, direction),
                                        rule->apps, 1U << plan->lookback});
    }
}

static void plan_message(struct plan *plan, struct long_matches *matches)
{
    const struct rule *rule = plan->rule;
    buffer_set windowed = 0;
    bool is_long = false;
    for (const struct section *section = rule->sections;
         section < rule->sections + rule->section_count; section++) {
        if (!(buffer_table[section->buffer].flags & BUFFER_WINDOWED))
            continue;
        is_long |= windowed || section_span(section).most > FILE_OVERLAP;
        windowed |= BUFFER_BIT(section->buffer);
    }
    if (is_long) {
        plan->flags |= PLAN_LONG;
        matches->buffers |= windowed;
    }
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        if (rule->buffers & BUFFER_BIT(BUFFER_PAYLOAD) && rule->directions >> direction & 1) {
            matches->streams[direction].any = true;
            matches->streams[direction].whole_messages |= windowed ? rule->apps : 0;
        }
    }
}

void plan_long_match(struct plan *plan, struct long_matches *matches)
{
    if (plan->kind == KIND_MESSAGE)
        plan_message(plan, matches);
    else if (plan->kind == KIND_RAW && plan->flags & PLAN_ON_STREAM &&
             rule_runs_over(plan->rule, OVER_TCP))
        plan_stream(plan, matches);
}

static uint64_t lookback_of(const struct plan *plan, const struct stream_window *window)
{
    return MAX_OF((uint64_t)1 << plan->lookback, window->lookback);
}

uint64_t plan_sweep_start(const struct plan *plan, const struct stream_window *window)
{
    uint64_t lookback = lookback_of(plan, window);
    if (lookback > STREAM_LOOKBACK)
        lookback = lookback_with_stride(lookback);
    else if (plan->flags & PLAN_GATED)
        lookback = 0; /* bytes from before the flowbit was set must not count now */
    return window->start + window->chunk - MIN_OF(window->chunk, lookback);
}

bool plan_sweep_is_due(const struct plan *plan, const struct job *job)
{
    const struct stream_window *window = &job->window;
    uint64_t stride = lookback_of(plan, window) / LOOKBACK_STRIDES;
    if (stride <= STREAM_CHUNK)
        return window->fresh < window->bytes.length;
    return job->flags & JOB_STREAM_END || (window->start + window->chunk) / stride !=
                                              (window->start + window->bytes.length) / stride;
}

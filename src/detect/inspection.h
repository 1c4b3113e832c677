/* The steps of inspection. A matcher that scans on a device takes them with waits between. */
#pragma once

#include "detector.h"
#include "sounder/digest.h"

struct inspection {
    const struct detector *detector;
    struct inspector *inspector;
    const struct job *jobs;
    finding_list *findings;
    const struct digests *digests; /* or NULL */
};

/* Finds the fast patterns that need no scan, and lists the scans in the inspector. */
void inspection_plan(const struct inspection *inspection, size_t jobs);
void inspection_take_hits(const struct inspection *inspection, const hit_list *hits,
                          const struct scan_owner *owners);
/* Keeps the matches, what only commit can decide, and stream rules that more bytes may complete. */
void inspection_verify(const struct inspection *inspection);

static inline const struct prefilter *raw_group_of(const struct detector *detector,
                                                   const struct job *job, enum transport over)
{
    const struct raw_groups *groups = &detector->raw_groups[over][job->sighting.direction];
    return groups->groups[job->sighting.app][groups->port_classes[job->server_port]];
}

/* For a job with neither a packet nor a message. */
static inline bool job_has_fresh_bytes(const struct job *job)
{
    return (job->window.fresh < job->window.bytes.length && !(job->flags & JOB_SWEEP)) ||
           job->flags & JOB_APART;
}

/* The raw bytes to scan. A literal may have begun before the new ones. */
static inline struct slice job_unscanned(const struct job *job)
{
    const struct stream_window *window = &job->window;
    size_t start = window->fresh - MIN_OF(window->fresh, LITERAL_MAX_LENGTH - 1U);
    return window->bytes.length ? slice_from(window->bytes, start) : job->payload;
}

/* How much of its chunk holds no anchored literal that the new bytes complete. */
static inline size_t window_seen_of_chunk(const struct stream_window *window)
{
    return window->fresh - MIN_OF(window->fresh, window->chunk + ANCHOR_BYTES - 1);
}

/* digested.c. Each triggers the rules that the device has found, or is false if it cannot. */
bool digests_search_headers(const struct inspection *inspection, const struct job *job);
/* Also when false, it shortens `unscanned` to what is left to scan. */
bool digests_search_raw(const struct inspection *inspection, const struct job *job,
                        const struct prefilter *prefilter, struct slice *unscanned);

/* By job, then by rule, and each once. */
void findings_put_in_order(finding_list *findings);

static inline bool may_match_later(const struct plan *plan, const struct job *job)
{
    const struct message *message = job->sighting.message;
    if (message)
        return message->is_early ||
               (plan->flags & PLAN_LONG && (message->more_windows || message->earlier));
    return plan->kind == KIND_RAW && plan->flags & PLAN_ON_STREAM && job->window.bytes.length;
}

/* The steps of inspection. A matcher that scans on a device takes them with waits between. */
#pragma once

#include "detector.h"

struct inspection {
    const struct detector *detector;
    struct inspector *inspector;
    const struct job *jobs;
    finding_list *findings;
};

/* Finds the fast patterns that need no scan, and lists the scans in the inspector. */
void inspection_plan(const struct inspection *inspection, size_t jobs);
void inspection_take_hits(const struct inspection *inspection, const hit_list *hits,
                          const struct scan_owner *owners);
/* Keeps the matches, what only commit can decide, and stream rules that more bytes may complete. */
void inspection_verify(const struct inspection *inspection);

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

/*
 * Events between a worker and the merge. Most are text already. A match that shared state may
 * silence is only copied, and formatted if it survives, so a storm under a threshold is cheap.
 * So is a match on raw bytes, whose transaction the parser has yet to deliver.
 */
#pragma once

#include <pthread.h>

#include "files/files.h"
#include "output.h"
#include "shared_sets.h"

/* An event's records for one output. */
struct piece {
    size_t start, length; /* in the list's text for that output */
    uint8_t output;
};

struct event {
    const struct event_list *list;
    struct match match; /* `rule` is NULL for other events, `sighting` if the merge needs none */
    const struct offered_values *values;
    struct file_event *file; /* a match's request, or the whole of another event; may be NULL */
    uint32_t order;
    uint32_t frame; /* the low bits of its number, for a match */
    uint32_t first_piece, piece_count;
    bool deferred, on_message, awaits_message;
    bool whole_flow;
    const struct flow_record *record; /* inline, a flow's end: only the merge knows its fate */
};

struct queued_event {
    uint32_t order;
    const struct event *event;
};

struct judged_match {
    struct match match;
    bool alerts;
};

struct event_list {
    struct budget *budget;
    size_t charged;
    ARRAY_OF(struct event) events;
    ARRAY_OF(struct piece) pieces;
    struct text texts[MAX_OUTPUTS];
    struct arena copies;
    struct calendar calendar;
    /*
     * Made at the first use of a changing dataset. Its counts are dropped, since inspection has
     * made them already.
     */
    struct verifier *verifier;
    struct counters *uncounted;

    /* Set by outputs_order. The first of a batch's lists holds the order of them all. */
    struct event_list *next_used;
    ARRAY_OF(struct queued_event) sorted;
    ARRAY_OF(uint32_t) places;
    bool is_sorted;
};

void event_list_clear(struct event_list *list);
/* A copy that lives until the merge, with those buffers of its message that are `kept`. */
const struct sighting *event_list_copy(struct event_list *list, const struct sighting *sighting,
                                       buffer_set kept);
void event_list_add_file(struct event_list *list, const struct sighting *sighting,
                         struct file_event *file);

struct outputs {
    /* Fixed once it is open, but for each output's `pending`. */
    struct outputs_options options;
    struct output members[MAX_OUTPUTS];
    uint8_t output_count;
    struct outputs_needs needs;
    size_t payload_limit;
    uint64_t packet_alert_max;
    struct sensor_shard shard;

    /* The merge's own. */
    struct counters counters;
    struct shared_state shared;
    struct files *files;
    struct verdicts *verdicts;   /* NULL unless inline; fixed once it is open */
    struct shard_log *shard_log; /* NULL unless the logs are for `sounder merge` */
    ARRAY_OF(struct judged_match) judged;
    struct budget host_budget;
    struct calendar calendar;
    uint64_t digest;
    unsigned marks;       /* for the note of the item at hand */
    unsigned before_pass; /* a bit for each action that a pass rule does not silence */

    pthread_mutex_t recent_lock;
    struct recent_alert recent[RECENT_ALERTS];
    uint64_t recent_count; /* ever */
};

static inline bool rule_alerts(const struct rule *rule)
{
    return (rule->action != ACTION_PASS || rule->flags & RULE_PASS_ALERTS) &&
           !(rule->flags & RULE_NO_ALERT);
}

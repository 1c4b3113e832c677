/*
 * What one thread did with a trace, and what each step cost. A replay makes the same batches and
 * items every time, so separate runs can each watch one thing and leave the rest undisturbed.
 */
#pragma once

#include "sounder/compare.h"

enum { NO_FLOW = 0 };

/* Costs are in nanoseconds once the recording is scaled. */
struct recorded_item {
    uint32_t flow;  /* numbered from 1 as they begin */
    uint32_t bytes; /* that its jobs hand to inspection */
    uint16_t payload, weight, jobs;
    uint16_t marks; /* enum item_mark */
    uint8_t shard;  /* among MAX_SHARDS */
    float track, match, verify, regex, commit;
};

static inline float recorded_work(const struct recorded_item *item)
{
    return item->track + item->match + item->verify + item->regex + item->commit;
}

/* A rule that was verified for an item, or an expression that was searched for. */
struct recorded_test {
    size_t item;
    uint32_t part, part_bytes; /* rules and expressions are numbered together */
    uint32_t searched;         /* bytes */
    bool is_search;
};

struct recorded_batch {
    size_t first, count; /* items */
    double read, classify, sequence, steer, work, outputs;
};

static inline double recorded_cost(const struct recorded_batch *batch)
{
    return batch->read + batch->classify + batch->sequence + batch->steer + batch->work +
           batch->outputs;
}

struct recorded_flow {
    size_t first, last; /* packets, as items */
    uint64_t bytes;
    double cost;
};

struct recording {
    unsigned loops;
    uint64_t most_at_once; /* flows between their first and last packets */
    double usually_at_once;
    ARRAY_OF(struct recorded_item) items;
    ARRAY_OF(struct recorded_batch) batches;
    ARRAY_OF(struct recorded_flow) flows; /* the first stands for packets without one */
    ARRAY_OF(struct recorded_test) tests; /* only where memory is modelled */
    size_t rule_parts;
    struct moment moments[MOMENTS];
    size_t moment_count;
};

static inline size_t recording_largest_batch(const struct recording *recording)
{
    size_t largest = 0;
    for (size_t i = 0; i < recording->batches.count; i++)
        largest = MAX_OF(largest, recording->batches.items[i].count);
    return largest;
}

/* census.c */
/* Lists the batches, items and flows, without their costs. */
bool recording_take_census(struct recording *recording, const struct compare_options *options,
                           struct error *error);
struct trace_description recording_describe(struct recording *recording);
void recording_free(struct recording *recording);

/* timing.c */
bool recording_take_costs(struct recording *recording, const struct compare_options *options,
                          struct error *error);
/* Makes the costs add up to this time, and gives each phase's share of it. */
void recording_scale(struct recording *recording, double nanoseconds, double shares[PHASES]);

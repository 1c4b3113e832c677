/*
 * What a shard adds to its EVE log, and how `sounder merge` takes it off again. Each line ends in a
 * member "shard" with the event's place among those of all shards. A match that state across flows
 * could decide otherwise also has all that the decision needs, so merging needs neither the rules
 * nor any earlier line. docs/shards.md has the format.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/shard.h"

enum { SHARD_LOG_VERSION = 1 };

enum shard_line_kind {
    LINE_UNMARKED,
    LINE_ASIDE, /* a shard's statistics, which have no place */
    LINE_EVENT,
    LINE_MATCH,
    LINE_END, /* of a run. In a replay, its moment is one more than the number of packets */
    LINE_DAMAGED,
    LINE_OF_LATER_VERSION,
};

/* Its slices point into the line. */
struct shard_line {
    enum shard_line_kind kind;
    struct sensor_shard shard;
    bool live;
    struct item_place place;
    struct slice event; /* as one run would have written it, less the closing brace */
    struct slice match; /* a JSON object */
};

struct shard_line shard_line_read(struct slice text);

/* Decides the matches of all shards, which it must get in the order of their places. */
struct arbiter;

enum ruling { RULING_ALERTS, RULING_SILENT, RULING_DAMAGED };

struct arbiter *arbiter_new(uint64_t memory_cap, struct counters *counters);
/* Accepts NULL. */
void arbiter_free(struct arbiter *arbiter);
/* For a LINE_MATCH. `alert` is as its `event`, and good until the next call. */
enum ruling arbiter_decide(struct arbiter *arbiter, const struct shard_line *line,
                           struct slice *alert);

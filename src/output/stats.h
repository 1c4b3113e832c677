/* The counters and the figures that follow from them, for EVE's `stats` and for stats.log. */
#pragma once

#include "output.h"

enum { MOST_STATISTICS = 2 * COUNTER_LIMIT };

struct stats_config {
    bool deltas, null_values, decoder_events, stream_events;
    bool totals, threads; /* in stats.log */
    char event_prefix[64];
    uint64_t previous[MOST_STATISTICS]; /* for the deltas, in the order of the names */
};

bool stats_configure(struct output *output, const struct setting *node, struct stats_config *config,
                     struct error *error);
/* Writes the member "stats". The dots in names become nested objects. */
void stats_add_json(struct stats_config *config, struct page page,
                    const struct sensor_figures *figures);

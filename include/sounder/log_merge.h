/*
 * `sounder merge`: several EVE logs as one. It holds one line of each stream, and writes the
 * earliest. Shards' lines have their places in them, and other lines go by their times.
 */
#pragma once

#include <stdio.h>

#include "sounder/error.h"
#include "sounder/slice.h"

struct log_merge_options {
    const char *const *sources; /* as log_reader.h takes them */
    size_t source_count;
    uint64_t memory_cap; /* for the state that spans flows */
    bool names_sensors;  /* adds `host` to the events that lack it */
    bool quiet;
};

/* What is amiss with the logs is a warning, and makes *whole false. */
bool log_merge(const struct log_merge_options *options, FILE *out, bool *whole,
               struct error *error);

#include "compare_sweeps.h"

#include <stdlib.h>

#include "setup.h"
#include "sounder/settings.h"

enum form { WHOLE, REAL, SIZE };

static const struct range {
    enum form form;
    double least, most;
} ranges[KNOBS] = {
    [KNOB_THRESHOLD] = {WHOLE, 1, UINT16_MAX},
    [KNOB_QUEUE] = {WHOLE, 1, LONGEST_QUEUE},
    [KNOB_CORE_SPEED] = {REAL, 0.001, 1000},
    [KNOB_MATCHER_SPEEDUP] = {REAL, 0.001, 1000},
    [KNOB_LATENCY] = {REAL, 0, 1e6},
    [KNOB_BANDWIDTH] = {REAL, 0.001, 1e6},
    [KNOB_CACHE] = {SIZE, 0, 1e12},
    [KNOB_BURST] = {SIZE, 1, 1 << 20},
};

static bool read_value(const struct range *range, const char *text, double *value,
                       struct error *error)
{
    char *end = NULL;
    uint64_t size = 0;
    *value = strtod(text, &end);
    bool read = end != text && !*end;
    if (range->form == SIZE) {
        read = size_from_text(slice_of_string(text), &size);
        *value = (double)size;
    } else if (range->form == WHOLE) {
        read &= !text[strspn(text, "0123456789")];
    }
    return (read && *value >= range->least && *value <= range->most) ||
           error_set(error, "expected a %s from %.15g to %.15g, not \"%s\"",
                     range->form == SIZE ? "size" : "number", range->least, range->most, text);
}

static bool read_sweep(struct sweep sweeps[KNOBS], enum knob knob, const char *list,
                       struct error *error)
{
    struct sweep *sweep = &sweeps[knob];
    char *copy = must_copy_string(list), *rest = copy;
    bool read = true;
    for (sweep->count = 0; read && rest; sweep->count += read)
        read =
            sweep->count < MOST_VALUES
                ? read_value(&ranges[knob], strsep(&rest, ","), &sweep->values[sweep->count], error)
                : error_set(error, "expected at most %d values", MOST_VALUES);
    free(copy);
    return read;
}

bool sweeps_complete(struct sweep sweeps[KNOBS], const struct settings *settings,
                     struct error *error)
{
    struct scheduling set = {0};
    bool read = scheduling_complete(&set, settings, (string_list){0}, error);
    if (!sweeps[KNOB_THRESHOLD].count)
        sweeps[KNOB_THRESHOLD] = (struct sweep){{set.reassign_threshold}, 1};
    if (!sweeps[KNOB_QUEUE].count)
        sweeps[KNOB_QUEUE] = (struct sweep){{set.queue_size}, 1};
    free(set.cpus.items);
    return read;
}

#define SWEEP_READER(name, knob)                                                                   \
    static bool name(void *target, const char *value, struct error *error)                         \
    {                                                                                              \
        return read_sweep(target, knob, value, error);                                             \
    }

SWEEP_READER(set_thresholds, KNOB_THRESHOLD)
SWEEP_READER(set_queues, KNOB_QUEUE)
SWEEP_READER(set_core_speeds, KNOB_CORE_SPEED)
SWEEP_READER(set_matcher_speedups, KNOB_MATCHER_SPEEDUP)
SWEEP_READER(set_latencies, KNOB_LATENCY)
SWEEP_READER(set_bandwidths, KNOB_BANDWIDTH)
SWEEP_READER(set_caches, KNOB_CACHE)
SWEEP_READER(set_bursts, KNOB_BURST)

const struct flag engine_sweep_flags[] = {
    {0, "reassign-threshold", "LIST", "queued packets of a flow before it is spread (100)",
     FLAG_CUSTOM, .apply = set_thresholds},
    {0, "queue-size", "LIST", "batches in flight for each worker (16)", FLAG_CUSTOM,
     .apply = set_queues},
    {0},
};

const struct flag assumption_flags[] = {
    {0, "matcher-speedup", "LIST", "a literal matcher so many times as fast", FLAG_CUSTOM,
     .apply = set_matcher_speedups},
    {0, "core-speed", "LIST", "cores so many times as fast, such as 0.25,0.5", FLAG_CUSTOM,
     .apply = set_core_speeds},
    {0, "memory-latency", "LIST", "nanoseconds that a core waits for each miss", FLAG_CUSTOM,
     .apply = set_latencies},
    {0, "memory-bandwidth", "LIST", "Gb/s of one memory, for which all cores queue", FLAG_CUSTOM,
     .apply = set_bandwidths},
    {0, "cache-size", "LIST", "of the cache that the cores share, such as 0,512,64kb", FLAG_CUSTOM,
     .apply = set_caches},
    {0, "memory-burst", "LIST", "bytes that one miss brings, such as 32 (a page)", FLAG_CUSTOM,
     .apply = set_bursts},
    {0},
};

/* The settings and assumptions that take lists. A variant is one value of each. */
#include "measure.h"

const struct knob_info knob_table[KNOBS] = {
    [KNOB_THRESHOLD] = {"reassign_threshold", "Threshold", ""},
    [KNOB_QUEUE] = {"queue_size", "Queue", ""},
    [KNOB_CORE_SPEED] = {"core_speed", "Core speed", "×"},
    [KNOB_MATCHER_SPEEDUP] = {"matcher_speedup", "Matcher", "×"},
    [KNOB_LATENCY] = {"memory_latency", "Latency", " ns"},
    [KNOB_BANDWIDTH] = {"memory_bandwidth", "Bandwidth", " Gb/s"},
    [KNOB_CACHE] = {"cache_size", "Cache", " B"},
    [KNOB_BURST] = {"memory_burst", "Burst", " B"},
};

size_t sweeps_count(const struct sweep sweeps[KNOBS], enum knob end)
{
    size_t count = 1;
    for (enum knob knob = 0; knob < end; knob++)
        count *= MAX_OF(sweeps[knob].count, 1);
    return count;
}

double knob_value(const struct compare_options *options, enum knob knob, size_t variant)
{
    const struct sweep *sweep = &options->sweeps[knob];
    return sweep->count
               ? sweep->values[variant / sweeps_count(options->sweeps, knob) % sweep->count]
               : KNOB_UNSET;
}

struct engine_options variant_engine(const struct compare_options *options, size_t variant)
{
    struct engine_options engine = options->engine;
    engine.reassign_threshold = (uint32_t)knob_value(options, KNOB_THRESHOLD, variant);
    engine.queue_size = (uint32_t)knob_value(options, KNOB_QUEUE, variant);
    return engine;
}

bool models_memory(const struct compare_options *options)
{
    bool any = options->split_memory;
    for (enum knob knob = KNOB_LATENCY; knob < KNOBS; knob++)
        any |= options->sweeps[knob].count > 0;
    return any;
}

bool assumes_another_machine(const struct compare_options *options, size_t variant)
{
    return knob_value(options, KNOB_CORE_SPEED, variant) != 1 ||
           knob_value(options, KNOB_MATCHER_SPEEDUP, variant) != 1 || models_memory(options);
}

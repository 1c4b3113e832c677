/*
 * Comparing schedulers on one trace in memory. Every set-up runs once a round, in rotating order,
 * and is judged against the runs of its own round, so that a machine whose speed drifts cancels
 * out. Observed runs on one thread give each item's costs. A model of the engine plays those
 * through the real schedulers in virtual time, to predict thread counts that the machine lacks.
 */
#pragma once

#include "sounder/engine.h"

/* The engine's stages, with inspection cut in three. */
enum phase {
    PHASE_READ,
    PHASE_CLASSIFY,
    PHASE_SEQUENCE,
    PHASE_STEER,
    PHASE_TRACK,
    PHASE_MATCH,
    PHASE_VERIFY,
    PHASE_REGEX,
    PHASE_COMMIT,
    PHASE_OUTPUT,
    PHASES
};

enum { MOST_LOOPS = 20000 };

struct thread_counts {
    const unsigned *items; /* rising, and all different */
    size_t count;
};

/* What takes a list. Every combination of values, called a variant, is tried. */
enum knob {
    KNOB_THRESHOLD,
    KNOB_QUEUE,
    ENGINE_KNOBS, /* those before are measured too; those after are what predictions assume */
    KNOB_CORE_SPEED = ENGINE_KNOBS,
    KNOB_MATCHER_SPEEDUP,
    KNOB_LATENCY, /* from here on they describe memory, and may have no values */
    KNOB_BANDWIDTH,
    KNOB_CACHE,
    KNOB_BURST,
    KNOBS
};

enum { MOST_VALUES = 32, MOST_VARIANTS = 1024, KNOB_UNSET = -1 /* the value of one with none */ };

struct sweep {
    double values[MOST_VALUES];
    size_t count;
};

/* The combinations of the knobs before `end`. Variant 0 has each one's first value. */
size_t sweeps_count(const struct sweep sweeps[KNOBS], enum knob end);

struct compared_matcher {
    const char *name;
    struct detector *detector;
};

struct compare_options {
    struct engine_options engine; /* but for its scheduler, threads, knobs, capture and outputs */
    struct matcher *matcher; /* the record that the detector uses: its scan is timed in place */
    const struct trace *trace;
    const char *trace_name;
    size_t rule_count;
    unsigned runs, loops;
    const struct scheduler *const *schedulers;
    size_t scheduler_count;
    struct thread_counts measured, predicted;
    struct sweep sweeps[KNOBS];
    bool split_memory; /* from the processor, even if no knob describes it */
    const struct compared_matcher *matchers;
    size_t matcher_count;
    void (*progress)(size_t done, size_t total); /* may be NULL */
};

/* A median, with the interval that holds the true one at 95%; of under six values, their range. */
struct spread {
    double median, low, high;
};

struct sample {
    double seconds;
    double own_seconds; /* on one thread: less the kernel's time, which is mostly for fresh pages */
    double processor_seconds; /* which other programs do not lengthen */
    double balance;           /* the workers' mean busy time over the greatest */
    double flows_moved, flows_spread, parcels, parcels_waited, reorder_peak;
    uint64_t alerts, digest;
    bool hit_memory_cap;
};

struct measurement {
    const struct scheduler *scheduler; /* NULL where one thread does everything */
    const char *matcher;               /* set only where matchers are compared */
    const struct detector *detector;
    unsigned threads;
    struct sample *samples; /* by round */
    struct sample typical;  /* the median of each figure */
    struct spread speedup;  /* over the one-thread run of each round */
    struct spread relative; /* speed over the reference scheduler's at these threads, by round */
    size_t variant;
};

enum bottleneck {
    BOTTLENECK_CORES,
    BOTTLENECK_STEERING,
    BOTTLENECK_OUTPUT,
    BOTTLENECK_FLOWS,
    BOTTLENECK_MEMORY
};

/* Each gives every prediction one forecast. The count is odd, so that one is the median. */
enum { RECORDINGS = 5 };

struct prediction {
    const struct scheduler *scheduler;
    unsigned threads;
    uint32_t ring_size; /* in batches, as an engine with these settings has it */
    struct forecast {
        double speedup; /* over the measured thread */
        enum bottleneck bottleneck;
        double in_memory; /* the share of the threads' busy time */
    } forecasts[RECORDINGS];
    struct spread speedup;      /* of the forecasts */
    struct spread relative;     /* speed over the reference scheduler's, by recording */
    enum bottleneck bottleneck; /* of the median forecast, as is the next */
    double in_memory;
    const struct measurement *measured; /* NULL unless the machine ran what was assumed */
    size_t variant;
};

enum { MOMENTS = 96 };

struct trace_description {
    uint64_t flows, most_at_once;
    double usually_at_once;             /* between their first and last packets */
    double largest_bytes, largest_time; /* the greatest shares that one flow has */
    struct moment {
        double seconds; /* from the first packet to this part's last */
        double usually_at_once;
        uint64_t most_at_once;
    } moments[MOMENTS]; /* parts of one loop, with equal numbers of packets */
    size_t moment_count;
};

/* What threads cost each other here. Times are in nanoseconds. */
struct machine {
    unsigned crowd;       /* engines that were run side by side; 0 if there is one core */
    double slowdown;      /* of each of them */
    double line_fetched;  /* a cache line from another core, when it is waited for */
    double line_streamed; /* the same, when it is asked for ahead */
};

/* As one core finds it. */
struct host_memory {
    double cache_size, burst;           /* in bytes; a prefetcher reads on to the end of a page */
    double latency, overlapped_latency; /* in nanoseconds: of a lone miss, and of one among many */
    double bandwidth;                   /* in Gb/s */
};

struct study {
    const struct compare_options *options;
    unsigned cores;
    uint64_t packets, bytes; /* of one run */
    const struct scheduler *reference;
    ARRAY_OF(struct measurement)
    measurements; /* one thread first, then by variant and threads; matchers last */
    ARRAY_OF(struct prediction) predictions; /* by variant, then by threads */
    struct trace_description trace;
    double phases[PHASES];        /* shares of one thread's time */
    double memory_phases[PHASES]; /* the parts of those that are memory's, if it is modelled */
    struct host_memory memory;
    struct machine machine;
    struct spread slowdown; /* the machine's, by round */
    double others_share;    /* of the processors' time, which other programs took meanwhile */
    size_t batches;         /* of a recording */
    const struct measurement *dissenter; /* the first whose events differ from the first run's */
};

/* The options must outlive the comparison. Free it after a failure too. */
bool study_run(struct study *study, const struct compare_options *options, struct error *error);
void study_free(struct study *study);

void study_text(const struct study *study, bool colour, struct text *out);
void study_json(const struct study *study, struct text *json);
void study_page(const struct study *study, struct text *html);

/* A network card's own work for one frame sent and one received, and the cores to try it on. */
struct firmware {
    unsigned instructions, bytes;
    struct thread_counts cores;
    const unsigned *clocks; /* in MHz */
    size_t clock_count;
};

/* As a multiple of the line's rate. */
double controller_capacity(const struct firmware *firmware, unsigned cores, unsigned megahertz);
void controller_text(const struct firmware *firmware, struct text *out);
void controller_json(const struct firmware *firmware, struct text *json);

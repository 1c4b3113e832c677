/* One run of an engine over the trace, with outputs that format everything and write nothing. */
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "measure.h"

struct trial {
    struct capture *capture;
    struct outputs *outputs;
    struct engine *engine;
    bool started;
};

static bool trial_open(struct trial *trial, struct engine_options options,
                       const struct trace *trace, unsigned loops, struct error *error)
{
    const struct outputs_options outputs = {
        .settings = options.settings, .proto_config = options.protocols, .discard = true};
    options.capture = trial->capture = capture_from_trace(trace, loops);
    options.outputs = trial->outputs = outputs_open(&outputs, error);
    trial->engine = trial->outputs ? engine_new(&options, error) : NULL;
    return trial->engine != NULL;
}

static bool trial_start(struct trial *trial, struct error *error)
{
    trial->started = engine_start(trial->engine, error);
    return trial->started;
}

static void trial_close(struct trial *trial)
{
    engine_free(trial->engine);
    outputs_close(trial->outputs, &(struct error){0});
    if (trial->capture)
        trial->capture->source->close(trial->capture);
}

static double balance_of(const struct engine_statistics *statistics)
{
    uint64_t total = 0, greatest = 0;
    for (unsigned i = 0; i < statistics->worker_count; i++) {
        total += statistics->workers[i].busy_nanoseconds;
        greatest = MAX_OF(greatest, statistics->workers[i].busy_nanoseconds);
    }
    return greatest ? (double)total / statistics->worker_count / (double)greatest : 1;
}

static struct sample sample_of(const struct trial *trial)
{
    struct engine_statistics *statistics = must_allocate(1, sizeof *statistics);
    engine_statistics(trial->engine, statistics);
    const struct counters *counters = &statistics->counters;
    struct sample sample = {
        .seconds = MAX_OF(statistics->seconds, 1e-9),
        .balance = balance_of(statistics),
        .flows_moved = (double)counter_value(counters, COUNTER_FLOWS_MOVED),
        .flows_spread = (double)counter_value(counters, COUNTER_FLOWS_SPREAD),
        .parcels = (double)counter_value(counters, COUNTER_PARCELS),
        .parcels_waited = (double)counter_value(counters, COUNTER_PARCELS_WAITED),
        .reorder_peak = (double)statistics->reorder_peak,
        .alerts = counter_value(counters, COUNTER_ALERTS),
        .digest = outputs_digest(trial->outputs),
    };
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        sample.hit_memory_cap |=
            counter_table[counter].kind == COUNTS_MEMCAP && counter_value(counters, counter);
    free(statistics);
    return sample;
}

struct engine_options trial_alone(const struct compare_options *options)
{
    struct engine_options alone = variant_engine(options, 0);
    alone.scheduler = scheduler_default;
    alone.threads = 1;
    alone.dedicated_producer = false;
    return alone;
}

static double kernel_seconds(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_stime.tv_sec + (double)usage.ru_stime.tv_usec / 1e6;
}

/* The kernel's time is sampled by ticks, so in a short run it can seem to be all of it. */
static double less_kernel(double seconds, double kernel)
{
    return MAX_OF(seconds - kernel, seconds / 4);
}

bool trial_run(struct engine_options options, const struct trace *trace, unsigned loops,
               struct sample *sample, struct error *error)
{
    struct trial trial = {0};
    bool done = trial_open(&trial, options, trace, loops, error);
    double kernel = kernel_seconds();
    clock_t start = clock();
    done = done && trial_start(&trial, error) && engine_join(trial.engine, error);
    if (done && sample) {
        double processor_seconds = (double)MAX_OF(clock() - start, 1) / CLOCKS_PER_SEC;
        *sample = sample_of(&trial);
        sample->processor_seconds = processor_seconds;
        sample->own_seconds = less_kernel(sample->seconds, kernel_seconds() - kernel);
    }
    trial_close(&trial);
    return done;
}

bool trial_ring_size(const struct compare_options *options, unsigned threads, size_t variant,
                     uint32_t *ring_size, struct error *error)
{
    struct trial trial = {0};
    struct engine_options engine = variant_engine(options, variant);
    engine.scheduler = scheduler_default;
    engine.threads = threads;
    bool made = trial_open(&trial, engine, options->trace, 1, error);
    if (made) {
        struct engine_statistics *statistics = must_allocate(1, sizeof *statistics);
        engine_statistics(trial.engine, statistics);
        *ring_size = statistics->ring_size;
        free(statistics);
    }
    trial_close(&trial);
    return made;
}

bool trial_run_crowd(const struct compare_options *options, unsigned crowd, double *seconds,
                     struct error *error)
{
    struct trial *trials = must_allocate(crowd, sizeof *trials);
    bool done = true;
    for (unsigned i = 0; done && i < crowd; i++) {
        struct engine_options alone = trial_alone(options);
        if (alone.cpu_count) {
            alone.cpus += i % alone.cpu_count;
            alone.cpu_count = 1;
        }
        done = trial_open(&trials[i], alone, options->trace, options->loops, error);
    }
    double kernel = kernel_seconds();
    for (unsigned i = 0; done && i < crowd; i++)
        done = trial_start(&trials[i], error);
    double rate = 0;
    for (unsigned i = 0; i < crowd && trials[i].started; i++) {
        done &= engine_join(trials[i].engine, error);
        rate += 1 / sample_of(&trials[i]).seconds;
    }
    *seconds = done ? less_kernel(crowd / rate, (kernel_seconds() - kernel) / crowd) : 0;
    for (unsigned i = 0; i < crowd; i++)
        trial_close(&trials[i]);
    free(trials);
    return done;
}

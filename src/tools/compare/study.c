/* The plan of a study: which set-ups run, in what order, and what each is judged against. */
#include <stdlib.h>

#include "measure.h"
#include "memory.h"
#include "model.h"

enum { MOST_CROWD = 8 }; /* each engine of a crowd holds all of the trace's flows */

const struct measurement *study_find(const struct study *study, const struct scheduler *scheduler,
                                     unsigned threads, size_t variant)
{
    if (threads == 1 && !study->options->engine.dedicated_producer)
        return &study->measurements.items[0];
    for (size_t i = 0; i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        if (measurement->scheduler == scheduler && measurement->threads == threads &&
            measurement->variant == variant)
            return measurement;
    }
    return NULL;
}

bool study_fits(const struct study *study, unsigned threads)
{
    return threads + study->options->engine.dedicated_producer <= study->cores;
}

const struct measurement *study_dissenter(const struct study *study)
{
    const struct sample *first = &study->measurements.items[0].samples[0];
    for (size_t i = 0; i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        for (unsigned round = 0; round < study->options->runs; round++)
            if (measurement->samples[round].digest != first->digest ||
                measurement->samples[round].alerts != first->alerts)
                return measurement;
    }
    return NULL;
}

static void add_measurement(struct study *study, struct measurement measurement)
{
    measurement.samples = must_allocate(study->options->runs, sizeof *measurement.samples);
    *ARRAY_PUSH(&study->measurements) = measurement;
}

static void plan(struct study *study)
{
    const struct compare_options *options = study->options;
    const struct detector *detector = options->engine.detector;
    /* One thread never asks the scheduler, so its run serves them all. */
    add_measurement(study, (struct measurement){.detector = detector, .threads = 1});
    size_t counts = options->measured.count;
    for (size_t i = 0; i < counts * sweeps_count(options->sweeps, ENGINE_KNOBS); i++) {
        unsigned threads = options->measured.items[i % counts];
        for (size_t j = 0; j < options->scheduler_count; j++)
            if (threads > 1 || options->engine.dedicated_producer)
                add_measurement(study, (struct measurement){.scheduler = options->schedulers[j],
                                                            .detector = detector,
                                                            .threads = threads,
                                                            .variant = i / counts});
    }
    for (size_t i = 0; i < options->matcher_count; i++)
        add_measurement(study, (struct measurement){.matcher = options->matchers[i].name,
                                                    .detector = options->matchers[i].detector,
                                                    .threads = 1});
    study->reference = options->schedulers[0];
    for (size_t i = 0; i < options->scheduler_count; i++)
        if (options->schedulers[i] == scheduler_default)
            study->reference = scheduler_default;
    if (options->predicted.count && study->cores > 1 && !models_memory(options))
        study->machine.crowd = MIN_OF(study->cores, MOST_CROWD);
}

static bool measure(const struct compare_options *options, const struct measurement *measurement,
                    struct sample *sample, struct error *error)
{
    struct engine_options engine = measurement->scheduler
                                       ? variant_engine(options, measurement->variant)
                                       : trial_alone(options);
    engine.scheduler = measurement->scheduler ? measurement->scheduler : engine.scheduler;
    engine.threads = measurement->threads;
    engine.detector = measurement->detector;
    return trial_run(engine, options->trace, options->loops, sample, error);
}

/* The round before the first warms up the allocator, the caches and the clock rate. */
static bool run_rounds(struct study *study, struct error *error)
{
    const struct compare_options *options = study->options;
    const struct measurement *measurements = study->measurements.items;
    struct machine *machine = &study->machine;
    size_t count = study->measurements.count, turns = count + (machine->crowd > 0);
    size_t total = (options->runs + 1) * turns;
    double *slowdowns = must_allocate(options->runs, sizeof *slowdowns);
    bool done = true;
    for (size_t run = 0; done && run < total; run++) {
        size_t pass = run / turns, turn = (run + pass) % turns, round = pass ? pass - 1 : 0;
        if (options->progress)
            options->progress(run, total);
        done = turn < count ? measure(options, &measurements[turn],
                                      &measurements[turn].samples[round], error)
                            : trial_run_crowd(options, machine->crowd, &slowdowns[round], error);
    }
    for (unsigned round = 0; done && round < options->runs; round++)
        slowdowns[round] /= measurements[0].samples[round].own_seconds;
    study->slowdown =
        machine->crowd ? spread_of(slowdowns, options->runs) : (struct spread){1, 1, 1};
    machine->slowdown = study->slowdown.median;
    free(slowdowns);
    return done;
}

static void judge(struct study *study)
{
    unsigned runs = study->options->runs;
    const struct measurement *alone = &study->measurements.items[0];
    for (size_t i = 0; i < study->measurements.count; i++) {
        struct measurement *measurement = &study->measurements.items[i];
        const struct measurement *reference =
            measurement->scheduler
                ? study_find(study, study->reference, measurement->threads, measurement->variant)
                : alone;
        measurement->typical = sample_typical(measurement->samples, runs);
        measurement->speedup = spread_of_speeds(measurement->samples, alone->samples, runs);
        measurement->relative = spread_of_speeds(measurement->samples, reference->samples, runs);
    }
    study->dissenter = study_dissenter(study);
}

/* Of one thread's time, in one recording. */
struct shares {
    double phases[PHASES], in_memory[PHASES];
};

static int by_matching(const void *a, const void *b)
{
    double first = ((const struct shares *)a)->phases[PHASE_MATCH];
    double second = ((const struct shares *)b)->phases[PHASE_MATCH];
    return (first > second) - (first < second);
}

static struct memory_model split_costs(const struct study *study, const struct traffic_map *traffic,
                                       double nanoseconds, struct shares *shares)
{
    double costs[PHASES];
    for (enum phase phase = 0; phase < PHASES; phase++)
        costs[phase] = shares->phases[phase] * nanoseconds;
    struct memory_model memory = memory_model_here(&study->memory, traffic, costs);
    for (enum phase phase = 0; phase < PHASES; phase++)
        shares->in_memory[phase] = shares->phases[phase] * (1 - memory.processor_share[phase]);
    return memory;
}

/* The stages that are shown are those of one recording, so that they add up. */
static bool record(struct study *study, struct recording *recording, struct error *error)
{
    const struct compare_options *options = study->options;
    const struct sample *alone = &study->measurements.items[0].typical;
    bool split = models_memory(options);
    /* Beside memory's nanoseconds, time that other programs took would pass for a slow core. */
    double seconds = split ? MIN_OF(alone->seconds, alone->processor_seconds) : alone->seconds;
    double nanoseconds = seconds * 1e9 * recording->loops / options->loops;
    struct shares shares[RECORDINGS] = {0};
    struct traffic_map traffic = {0};
    if (split)
        traffic_map_make(&traffic, recording, study->memory.cache_size, study->memory.burst);
    unsigned count = study->predictions.count ? RECORDINGS : 1, take = 0;
    for (; take < count && recording_take_costs(recording, options, error); take++) {
        recording_scale(recording, nanoseconds, shares[take].phases);
        if (study->machine.crowd)
            machine_measure_lines(&study->machine, &options->engine);
        struct memory_model memory = {0};
        if (split)
            memory = split_costs(study, &traffic, nanoseconds, &shares[take]);
        predictions_forecast(study, recording, split ? &memory : NULL, take);
    }
    traffic_map_free(&traffic);
    if (take < count)
        return false;
    predictions_judge(study);
    qsort(shares, count, sizeof shares[0], by_matching);
    memcpy(study->phases, shares[count / 2].phases, sizeof study->phases);
    memcpy(study->memory_phases, shares[count / 2].in_memory, sizeof study->memory_phases);
    study->trace = recording_describe(recording);
    study->batches = recording->batches.count;
    return true;
}

bool study_run(struct study *study, const struct compare_options *options, struct error *error)
{
    unsigned usable = engine_usable_cpus();
    size_t pinned = options->engine.cpu_count;
    *study = (struct study){
        .options = options,
        .cores = pinned ? (unsigned)MIN_OF(pinned, usable) : usable,
        .packets = trace_packets(options->trace) * options->loops,
        .bytes = trace_bytes(options->trace) * options->loops,
    };
    if (!study->packets)
        return error_set(error, "%s holds no packets, so there is nothing to compare",
                         options->trace_name);
    plan(study);
    if (models_memory(options))
        study->memory = host_memory_measure();
    struct recording recording = {0};
    struct processor_time before = machine_processor_time();
    bool done = predictions_plan(study, error) &&
                recording_take_census(&recording, options, error) && run_rounds(study, error);
    if (done) {
        judge(study);
        done = record(study, &recording, error);
    }
    study->others_share = machine_others_share(before, machine_processor_time());
    recording_free(&recording);
    return done;
}

void study_free(struct study *study)
{
    for (size_t i = 0; i < study->measurements.count; i++)
        free(study->measurements.items[i].samples);
    free(study->measurements.items);
    free(study->predictions.items);
}

/* Gives the model this machine's costs and the user's assumptions, and reads its outcome. */
#include <math.h>

#include "measure.h"
#include "model.h"
#include "sounder/clock.h"

enum { PLACED_FLOWS = 256, PLACED_ITEMS = 8192, PLACED_PER_BATCH = 256, PLACING_RUNS = 5 };

static const double SATURATED = 0.85; /* of the time: what is busier than this sets the pace */

/* Times the scheduler on the recording's first items, with its state in the cache. */
static double placing_cost(const struct recording *recording, const struct model_options *options)
{
    size_t count = MIN_OF(recording->items.count, PLACED_ITEMS);
    double least = INFINITY;
    if (options->threads == 1 || !count)
        return 0;
    for (unsigned run = 0; run < PLACING_RUNS; run++) {
        struct sched_flow flows[PLACED_FLOWS] = {0};
        struct sched_view view = {.workers = options->threads,
                                  .reassign_threshold = options->reassign_threshold};
        uint64_t start = clock_steady();
        for (size_t i = 0; i < count; i++) {
            const struct recorded_item *item = &recording->items.items[i];
            view.batch = (uint32_t)(i / PLACED_PER_BATCH);
            if (i % PLACED_PER_BATCH == 0)
                sched_begin_batch(&view, 0);
            sched_assign(options->scheduler, &view, &flows[item->flow % PLACED_FLOWS],
                         model_flow_hash(item->flow, 0), item->marks & ITEM_NEW, item->weight);
        }
        least = fmin(least, (double)(clock_steady() - start) / (double)count);
    }
    return least;
}

static enum bottleneck bottleneck_of(const struct model_outcome *outcome, unsigned threads)
{
    if (outcome->serving > SATURATED * outcome->time)
        return BOTTLENECK_MEMORY;
    if (outcome->working > SATURATED * outcome->time * threads)
        return BOTTLENECK_CORES;
    if (fmax(outcome->producing, outcome->reporting) > SATURATED * outcome->time)
        return outcome->producing > outcome->reporting ? BOTTLENECK_STEERING : BOTTLENECK_OUTPUT;
    return BOTTLENECK_FLOWS;
}

bool predictions_plan(struct study *study, struct error *error)
{
    const struct compare_options *options = study->options;
    size_t counts = options->predicted.count;
    size_t engines = sweeps_count(options->sweeps, ENGINE_KNOBS);
    INVARIANT(engines > 0);
    for (size_t i = 0; i < counts * sweeps_count(options->sweeps, KNOBS); i++) {
        struct prediction prediction = {.threads = options->predicted.items[i % counts],
                                        .variant = i / counts};
        /* What is assumed does not change the ring. */
        if (prediction.variant >= engines)
            prediction.ring_size =
                study->predictions.items[(i - counts * engines) * options->scheduler_count]
                    .ring_size;
        else if (!trial_ring_size(options, prediction.threads, prediction.variant,
                                  &prediction.ring_size, error))
            return false;
        for (size_t j = 0; j < options->scheduler_count; j++) {
            prediction.scheduler = options->schedulers[j];
            if (study_fits(study, prediction.threads) &&
                !assumes_another_machine(options, prediction.variant))
                prediction.measured = study_find(study, prediction.scheduler, prediction.threads,
                                                 prediction.variant % engines);
            *ARRAY_PUSH(&study->predictions) = prediction;
        }
    }
    return true;
}

/* The takes step through the slowdown's interval, so that a prediction's interval includes it. */
static double slowdown_of_take(struct spread slowdown, unsigned take)
{
    double step = 2.0 * take / (RECORDINGS - 1) - 1;
    return slowdown.median +
           step * (step < 0 ? slowdown.median - slowdown.low : slowdown.high - slowdown.median);
}

/* Threads that share a cache each count on an equal part of it. */
static struct memory_model assumed_memory(const struct study *study,
                                          const struct prediction *prediction,
                                          const struct recording *recording,
                                          struct memory_model memory, struct traffic_map *traffic)
{
    const struct compare_options *options = study->options;
    double cache_size = knob_value(options, KNOB_CACHE, prediction->variant);
    double burst = knob_value(options, KNOB_BURST, prediction->variant);
    traffic_map_make(traffic, recording,
                     (cache_size == KNOB_UNSET ? study->memory.cache_size : cache_size) /
                         (prediction->threads + options->engine.dedicated_producer),
                     burst == KNOB_UNSET ? study->memory.burst : burst);
    memory.traffic = traffic;
    memory_model_change(&memory, knob_value(options, KNOB_LATENCY, prediction->variant),
                        knob_value(options, KNOB_BANDWIDTH, prediction->variant));
    return memory;
}

void predictions_forecast(struct study *study, const struct recording *recording,
                          const struct memory_model *here, unsigned take)
{
    const struct compare_options *options = study->options;
    double alone =
        study->measurements.items[0].typical.seconds * 1e9 * recording->loops / options->loops;
    struct traffic_map traffic = {0};
    for (size_t i = 0; i < study->predictions.count; i++) {
        struct prediction *prediction = &study->predictions.items[i];
        struct memory_model memory = {0};
        if (here)
            memory = assumed_memory(study, prediction, recording, *here, &traffic);
        struct model_options model = {
            .scheduler = prediction->scheduler,
            .threads = prediction->threads,
            .dedicated_producer = options->engine.dedicated_producer,
            .reassign_threshold = variant_engine(options, prediction->variant).reassign_threshold,
            .ring_size = prediction->ring_size,
            .hash_seed = take,
            .machine = study->machine,
            .core_speed = knob_value(options, KNOB_CORE_SPEED, prediction->variant),
            .matcher_speedup = knob_value(options, KNOB_MATCHER_SPEEDUP, prediction->variant),
            .memory = here ? &memory : NULL,
        };
        model.machine.slowdown = slowdown_of_take(study->slowdown, take);
        model.placing = placing_cost(recording, &model);
        struct model_outcome outcome = model_play(recording, &model);
        prediction->forecasts[take] =
            (struct forecast){alone / outcome.time, bottleneck_of(&outcome, model.threads),
                              fmax(1 - outcome.computing / outcome.busy, 0)};
    }
    traffic_map_free(&traffic);
}

static void judge(struct prediction *prediction, const struct prediction *reference)
{
    double speedups[RECORDINGS], ratios[RECORDINGS];
    for (unsigned take = 0; take < RECORDINGS; take++) {
        speedups[take] = prediction->forecasts[take].speedup;
        ratios[take] = speedups[take] / reference->forecasts[take].speedup;
    }
    prediction->speedup = spread_of(speedups, RECORDINGS);
    prediction->relative = spread_of(ratios, RECORDINGS);
    for (unsigned take = 0; take < RECORDINGS; take++) {
        if (prediction->forecasts[take].speedup != prediction->speedup.median)
            continue;
        prediction->bottleneck = prediction->forecasts[take].bottleneck;
        prediction->in_memory = prediction->forecasts[take].in_memory;
    }
}

void predictions_judge(struct study *study)
{
    struct prediction *predictions = study->predictions.items;
    size_t group = study->options->scheduler_count, reference = 0;
    while (study->options->schedulers[reference] != study->reference)
        reference++;
    for (size_t i = 0; i < study->predictions.count; i++)
        judge(&predictions[i], &predictions[i - i % group + reference]);
}

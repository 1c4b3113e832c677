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
    if (outcome->working > SATURATED * outcome->time * threads)
        return BOTTLENECK_CORES;
    if (fmax(outcome->producing, outcome->reporting) > SATURATED * outcome->time)
        return outcome->producing > outcome->reporting ? BOTTLENECK_STEERING : BOTTLENECK_OUTPUT;
    return BOTTLENECK_FLOWS;
}

bool predictions_plan(struct study *study, struct error *error)
{
    const struct compare_options *options = study->options;
    for (size_t i = 0; i < options->predicted.count; i++) {
        struct prediction prediction = {.threads = options->predicted.items[i]};
        if (!trial_ring_size(options, prediction.threads, &prediction.ring_size, error))
            return false;
        for (size_t j = 0; j < options->scheduler_count; j++) {
            prediction.scheduler = options->schedulers[j];
            if (study_fits(study, prediction.threads) && !assumes_another_machine(options))
                prediction.measured = study_find(study, prediction.scheduler, prediction.threads);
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

void predictions_forecast(struct study *study, const struct recording *recording, unsigned take)
{
    const struct compare_options *options = study->options;
    double alone =
        study->measurements.items[0].typical.seconds * 1e9 * recording->loops / options->loops;
    for (size_t i = 0; i < study->predictions.count; i++) {
        struct prediction *prediction = &study->predictions.items[i];
        struct model_options model = {
            .scheduler = prediction->scheduler,
            .threads = prediction->threads,
            .dedicated_producer = options->engine.dedicated_producer,
            .reassign_threshold = options->engine.reassign_threshold,
            .ring_size = prediction->ring_size,
            .hash_seed = take,
            .machine = study->machine,
            .core_speed = options->core_speed,
            .matcher_speedup = options->matcher_speedup,
        };
        model.machine.slowdown = slowdown_of_take(study->slowdown, take);
        model.placing = placing_cost(recording, &model);
        struct model_outcome outcome = model_play(recording, &model);
        prediction->forecasts[take] =
            (struct forecast){alone / outcome.time, bottleneck_of(&outcome, model.threads)};
    }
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
    for (unsigned take = 0; take < RECORDINGS; take++)
        if (prediction->forecasts[take].speedup == prediction->speedup.median)
            prediction->bottleneck = prediction->forecasts[take].bottleneck;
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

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
                         model_flow_hash(item->flow), item->marks & ITEM_NEW, item->weight);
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

static struct prediction predict(const struct study *study, const struct recording *recording,
                                 const struct scheduler *scheduler, unsigned threads)
{
    const struct compare_options *options = study->options;
    struct model_options model = {
        .scheduler = scheduler,
        .threads = threads,
        .dedicated_producer = options->engine.dedicated_producer,
        .reassign_threshold = options->engine.reassign_threshold,
        .machine = study->machine,
        .core_speed = options->core_speed,
        .matcher_speedup = options->matcher_speedup,
    };
    model.placing = placing_cost(recording, &model);
    struct model_outcome outcome = model_play(recording, &model);
    double alone =
        study->measurements.items[0].typical.seconds * 1e9 * recording->loops / options->loops;
    bool comparable = study_fits(study, threads) && !assumes_another_machine(options);
    return (struct prediction){scheduler, threads, alone / outcome.time,
                               bottleneck_of(&outcome, threads),
                               comparable ? study_find(study, scheduler, threads) : NULL};
}

void study_predict(struct study *study, const struct recording *recording)
{
    const struct compare_options *options = study->options;
    for (size_t i = 0; i < options->predicted.count; i++) {
        for (size_t j = 0; j < options->scheduler_count; j++) {
            struct prediction prediction =
                predict(study, recording, options->schedulers[j], options->predicted.items[i]);
            *ARRAY_PUSH(&study->predictions) = prediction;
        }
    }
}

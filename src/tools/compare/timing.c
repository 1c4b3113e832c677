/*
 * The observed runs that read the clock. Coarse ones read it a few times a batch, which disturbs
 * nothing, and give the batch's costs. Fine ones read it at every turn, and only say how a batch's
 * work is divided. Of several runs, each batch keeps its quickest: the one not interrupted.
 * Coarse costs are kept stage by stage, since one interruption would dwarf a short serial stage.
 */
#include <math.h>
#include <stdlib.h>

#include "measure.h"
#include "recording.h"
#include "sounder/clock.h"
#include "sounder/verify.h"

enum { COARSE_RUNS = 3, FINE_RUNS = 2, CALIBRATIONS = 16, CALIBRATION_TURNS = 1024 };

struct stopwatch {
    struct engine_observer observer;
    struct recording *recording;
    const struct matcher *matcher; /* as it was */
    uint64_t since;
    enum phase phase, before_search;
    bool first_run;
    double overhead;      /* of a fine turn, or of one that is passed over */
    size_t passed_over;   /* turns in this batch */
    double spent[PHASES]; /* coarse: in this batch */
    size_t batch, item;   /* the next, and the one at hand */
    size_t most_items;
    float (*items)[PHASES]; /* fine: this batch's, from 1 */
    double *quickest;       /* by batch */
};

/* A matcher's scan is given no context, so the observed thread keeps its own. */
static _Thread_local struct stopwatch *thread_stopwatch;

/* In no fixed unit: the recording is scaled afterwards. */
static inline uint64_t ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return clock_steady();
#endif
}

static inline double lap(struct stopwatch *watch)
{
    uint64_t now = ticks(), since = watch->since;
    watch->since = now;
    return now > since ? (double)(int64_t)(now - since) : 0;
}

static enum phase phase_of(enum stage stage)
{
    static const enum phase phases[STAGES] = {
        [STAGE_READ] = PHASE_READ,         [STAGE_CLASSIFY] = PHASE_CLASSIFY,
        [STAGE_SEQUENCE] = PHASE_SEQUENCE, [STAGE_STEER] = PHASE_STEER,
        [STAGE_TRACK] = PHASE_TRACK,       [STAGE_INSPECT] = PHASE_VERIFY,
        [STAGE_COMMIT] = PHASE_COMMIT,     [STAGE_OUTPUT] = PHASE_OUTPUT,
    };
    return phases[stage];
}

/* The batch that just ended, if this run of it is the quickest so far. */
static struct recorded_batch *improved_batch(struct stopwatch *watch, double cost)
{
    size_t index = watch->batch++;
    if (index >= watch->recording->batches.count || cost >= watch->quickest[index])
        return NULL;
    watch->quickest[index] = cost;
    return &watch->recording->batches.items[index];
}

static void keep_least(const struct stopwatch *watch, double *kept, double cost)
{
    *kept = watch->first_run ? cost : MIN_OF(*kept, cost);
}

static void end_coarse_batch(struct stopwatch *watch)
{
    const double *spent = watch->spent;
    double work = MAX_OF(spent[PHASE_TRACK] - watch->overhead * (double)watch->passed_over, 0);
    size_t index = watch->batch++;
    if (index < watch->recording->batches.count) {
        struct recorded_batch *batch = &watch->recording->batches.items[index];
        keep_least(watch, &batch->read, spent[PHASE_READ]);
        keep_least(watch, &batch->classify, spent[PHASE_CLASSIFY]);
        keep_least(watch, &batch->sequence, spent[PHASE_SEQUENCE]);
        keep_least(watch, &batch->steer, spent[PHASE_STEER]);
        keep_least(watch, &batch->work, work);
        keep_least(watch, &batch->outputs, spent[PHASE_OUTPUT]);
    }
    memset(watch->spent, 0, sizeof watch->spent);
    watch->passed_over = 0;
}

static void coarse_stage(struct engine_observer *observer, enum stage stage)
{
    struct stopwatch *watch = (struct stopwatch *)observer;
    if (watch->phase == PHASE_TRACK && stage != STAGE_OUTPUT) {
        watch->passed_over++;
        return;
    }
    double spent = lap(watch);
    if (watch->phase != PHASES)
        watch->spent[watch->phase] += spent;
    if (watch->phase == PHASE_OUTPUT)
        end_coarse_batch(watch);
    watch->phase = phase_of(stage);
}

static inline void fine_turn(struct stopwatch *watch, enum phase phase)
{
    double spent = lap(watch) - watch->overhead;
    if (watch->item)
        watch->items[watch->item][watch->phase] += (float)spent;
    watch->phase = phase;
}

static void end_fine_batch(struct stopwatch *watch)
{
    double total = 0;
    for (size_t i = 1; i <= watch->item; i++)
        for (enum phase phase = PHASE_TRACK; phase <= PHASE_COMMIT; phase++)
            total += watch->items[i][phase] = MAX_OF(watch->items[i][phase], 0);
    const struct recorded_batch *batch = improved_batch(watch, total);
    for (size_t i = 0; batch && i < MIN_OF(batch->count, watch->item); i++) {
        struct recorded_item *item = &watch->recording->items.items[batch->first + i];
        const float *spent = watch->items[i + 1];
        item->track = spent[PHASE_TRACK];
        item->match = spent[PHASE_MATCH];
        item->verify = spent[PHASE_VERIFY];
        item->regex = spent[PHASE_REGEX];
        item->commit = spent[PHASE_COMMIT];
    }
    memset(watch->items, 0, (watch->item + 1) * sizeof watch->items[0]);
    watch->item = 0;
}

static void fine_stage(struct engine_observer *observer, enum stage stage)
{
    struct stopwatch *watch = (struct stopwatch *)observer;
    thread_stopwatch = watch;
    fine_turn(watch, phase_of(stage));
    if (stage == STAGE_OUTPUT)
        end_fine_batch(watch);
}

static void fine_item(struct engine_observer *observer, const struct item *item)
{
    (void)item;
    struct stopwatch *watch = (struct stopwatch *)observer;
    fine_turn(watch, PHASE_TRACK);
    watch->item += watch->item < watch->most_items;
}

static void timed_scan(void *scratch, const struct scan *scans, size_t count, hit_list *hits)
{
    struct stopwatch *watch = thread_stopwatch;
    enum phase before = watch->phase;
    fine_turn(watch, PHASE_MATCH);
    watch->matcher->scan(scratch, scans, count, hits);
    fine_turn(watch, before);
}

static void begin_search(struct verify_watcher *watcher, struct slice code, struct slice subject)
{
    (void)watcher;
    (void)code;
    (void)subject;
    thread_stopwatch->before_search = thread_stopwatch->phase;
    fine_turn(thread_stopwatch, PHASE_REGEX);
}

static void end_search(struct verify_watcher *watcher)
{
    (void)watcher;
    fine_turn(thread_stopwatch, thread_stopwatch->before_search);
}

/* What the observer adds to each turn between the stages of an item. */
static double turn_overhead(void (*stage)(struct engine_observer *, enum stage))
{
    struct stopwatch *watch = must_allocate(1, sizeof *watch);
    void (*volatile turn)(struct engine_observer *, enum stage) = stage;
    float items[2][PHASES] = {0};
    watch->phase = PHASE_TRACK;
    watch->items = items;
    watch->item = 1;
    double costs[CALIBRATIONS];
    for (size_t i = 0; i < CALIBRATIONS; i++) {
        uint64_t start = ticks();
        for (unsigned turns = 0; turns < CALIBRATION_TURNS; turns++)
            turn(&watch->observer, turns % 2 ? STAGE_TRACK : STAGE_INSPECT);
        costs[i] = (double)(ticks() - start) / CALIBRATION_TURNS;
    }
    free(watch);
    return spread_of(costs, CALIBRATIONS).median;
}

static bool observe(struct recording *recording, const struct compare_options *options, bool fine,
                    struct error *error)
{
    const struct matcher matcher = *options->matcher;
    struct verify_watcher searches = {.before_search = begin_search, .after_search = end_search};
    const struct engine_observer observer = {.stage = fine ? fine_stage : coarse_stage,
                                             .item = fine ? fine_item : NULL,
                                             .verification = fine ? &searches : NULL};
    struct stopwatch *watch = must_allocate(1, sizeof *watch);
    double *quickest = must_allocate(recording->batches.count, sizeof *quickest);
    for (size_t i = 0; i < recording->batches.count; i++)
        quickest[i] = INFINITY;
    size_t most_items = recording_largest_batch(recording);
    float(*items)[PHASES] = must_allocate(most_items + 1, sizeof *items);
    struct engine_options engine = trial_alone(options);
    engine.observer = &watch->observer;
    options->matcher->scan = fine ? timed_scan : matcher.scan;
    bool done = true;
    for (unsigned run = 0; done && run < (fine ? FINE_RUNS : COARSE_RUNS); run++) {
        *watch = (struct stopwatch){.observer = observer,
                                    .recording = recording,
                                    .matcher = &matcher,
                                    .phase = PHASES,
                                    .first_run = !run,
                                    .overhead = turn_overhead(observer.stage),
                                    .most_items = most_items,
                                    .items = items,
                                    .quickest = quickest};
        done = trial_run(engine, options->trace, recording->loops, NULL, error);
        if (!fine)
            end_coarse_batch(watch); /* the last, since no stage follows its output */
    }
    options->matcher->scan = matcher.scan;
    free(items);
    free(quickest);
    free(watch);
    return done;
}

bool recording_take_costs(struct recording *recording, const struct compare_options *options,
                          struct error *error)
{
    return observe(recording, options, false, error) && observe(recording, options, true, error);
}

static void divide_work(const struct recorded_batch *batch, struct recorded_item *items,
                        double totals[PHASES])
{
    double observed = 0;
    for (size_t i = 0; i < batch->count; i++)
        observed += recorded_work(&items[i]);
    float scale = observed > 0 ? (float)(batch->work / observed) : 0;
    float evenly = observed > 0 ? 0 : (float)(batch->work / (double)batch->count);
    for (struct recorded_item *item = items; item < items + batch->count; item++) {
        totals[PHASE_TRACK] += item->track = item->track * scale + evenly;
        totals[PHASE_MATCH] += item->match *= scale;
        totals[PHASE_VERIFY] += item->verify *= scale;
        totals[PHASE_REGEX] += item->regex *= scale;
        totals[PHASE_COMMIT] += item->commit *= scale;
    }
}

void recording_scale(struct recording *recording, double nanoseconds, double shares[PHASES])
{
    struct recorded_batch *batches = recording->batches.items;
    double total = 0, totals[PHASES] = {0};
    for (size_t i = 0; i < recording->batches.count; i++)
        total += recorded_cost(&batches[i]);
    double scale = total > 0 ? nanoseconds / total : 0;
    for (size_t i = 0; i < recording->batches.count; i++) {
        totals[PHASE_READ] += batches[i].read *= scale;
        totals[PHASE_CLASSIFY] += batches[i].classify *= scale;
        totals[PHASE_SEQUENCE] += batches[i].sequence *= scale;
        totals[PHASE_STEER] += batches[i].steer *= scale;
        totals[PHASE_OUTPUT] += batches[i].outputs *= scale;
        batches[i].work *= scale;
        if (batches[i].count)
            divide_work(&batches[i], &recording->items.items[batches[i].first], totals);
    }
    for (enum phase phase = 0; phase < PHASES; phase++)
        shares[phase] = totals[phase] / nanoseconds;
}

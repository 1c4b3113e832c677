/* The statistics, and the model on recordings whose outcome can be worked out by hand. */
#include <stdlib.h>

#include "../../../src/tools/compare/model.h"
#include "../../../src/tools/compare/present.h"
#include "../unit.h"

enum { BATCHES = 400, ITEMS = 256, MANY = BATCHES * ITEMS };

#define assert_between(value, low, high)                                                           \
    assert_in_range((uint64_t)((value)*1000), (uint64_t)((low)*1000), (uint64_t)((high)*1000))

struct shape {
    uint32_t flows;
    float steer, track, match, commit, outputs; /* for each item */
    uint32_t at_once;                           /* flows that begin and end together; 0 for all */
};

static struct recording recording_of(struct shape shape)
{
    uint32_t at_once = shape.at_once ? shape.at_once : shape.flows;
    uint32_t generation = MANY / (shape.flows / at_once);
    struct recording recording = {.loops = 1, .most_at_once = at_once};
    for (uint32_t flow = 0; flow <= shape.flows; flow++)
        *ARRAY_PUSH(&recording.flows) = (struct recorded_flow){0};
    for (size_t batch = 0; batch < BATCHES; batch++)
        *ARRAY_PUSH(&recording.batches) = (struct recorded_batch){.first = batch * ITEMS,
                                                                  .count = ITEMS,
                                                                  .steer = shape.steer * ITEMS,
                                                                  .outputs = shape.outputs * ITEMS};
    for (uint32_t i = 0; i < BATCHES * ITEMS; i++) {
        uint32_t flow = 1 + i / generation * at_once + i % generation % at_once;
        bool first = i % generation < at_once;
        recording.flows.items[flow].first = first ? i : recording.flows.items[flow].first;
        recording.flows.items[flow].last = i;
        *ARRAY_PUSH(&recording.items) = (struct recorded_item){.flow = flow,
                                                               .bytes = 1024,
                                                               .weight = 9,
                                                               .jobs = 1,
                                                               .marks = first ? ITEM_NEW : 0,
                                                               .track = shape.track,
                                                               .match = shape.match,
                                                               .commit = shape.commit};
    }
    return recording;
}

static struct model_options on(const char *scheduler, unsigned threads)
{
    size_t index = 0;
    while (strcmp(scheduler_table[index]->name, scheduler) != 0)
        index++;
    return (struct model_options){.scheduler = scheduler_table[index],
                                  .threads = threads,
                                  .reassign_threshold = 100,
                                  .ring_size = choose_ring_size((struct crew){.workers = threads}),
                                  .core_speed = 1,
                                  .matcher_speedup = 1};
}

static double speedup(struct shape shape, struct model_options options)
{
    struct recording recording = recording_of(shape);
    double time = model_play(&recording, &options).time;
    recording_free(&recording);
    double item = shape.steer + shape.track + shape.match + shape.commit + shape.outputs;
    return item * BATCHES * ITEMS / time;
}

TEST(one_thread_takes_the_sum_of_the_costs)
{
    struct shape shape = {50, 10, 20, 30, 40, 50, 0};
    struct model_options options = on("optimistic", 1);
    options.machine = (struct machine){2, 1.5, 100, 10};
    assert_between(speedup(shape, options), 0.9995, 1.0005);
}

TEST(many_even_flows_fill_every_worker)
{
    struct shape shape = {.flows = MANY, .track = 100, .match = 900};
    assert_between(speedup(shape, on("flow", 8)), 7.8, 8);
    assert_between(speedup(shape, on("conservative", 8)), 7.8, 8);
    assert_between(speedup(shape, on("static", 8)), 6.5, 8);
}

TEST(serial_stages_bound_the_speedup)
{
    struct shape steering = {.flows = MANY, .steer = 100, .match = 900};
    struct shape outputs = {.flows = MANY, .match = 800, .outputs = 200};
    assert_between(speedup(steering, on("flow", 64)), 9.5, 10);
    assert_between(speedup(outputs, on("flow", 64)), 4.5, 5);
}

TEST(only_spreading_speeds_up_one_flow)
{
    struct shape shape = {.flows = 1, .track = 100, .match = 900};
    assert_between(speedup(shape, on("conservative", 4)), 0.999, 1);
    assert_between(speedup(shape, on("optimistic", 4)), 3.3, 4);
    assert_between(speedup(shape, on("optimistic", 32)), 9, 10); /* it has one tracker */
}

TEST(flows_that_came_one_after_another_are_not_tracked_side_by_side)
{
    struct shape lasting = {.flows = 400, .at_once = 4, .track = 100, .match = 900};
    struct shape fleeting = {.flows = MANY, .at_once = 1, .track = 100, .match = 900};
    assert_between(speedup(lasting, on("flow", 64)), 3.5, 4);
    assert_between(speedup(fleeting, on("flow", 8)), 7.8, 8);
}

TEST(a_small_ring_holds_fewer_batches_to_spread)
{
    struct shape shape = {.flows = 1, .track = 10, .match = 990};
    struct model_options options = on("optimistic", 64);
    assert_between(speedup(shape, options), 30, 64);
    options.ring_size = 2; /* of 256 items, or 6 parcels, each */
    assert_between(speedup(shape, options), 1, 12);
}

TEST(a_spread_flow_commits_in_order)
{
    struct shape shape = {.flows = 1, .match = 750, .commit = 250};
    assert_between(speedup(shape, on("optimistic", 32)), 3.5, 4);
}

TEST(a_dedicated_producer_only_produces)
{
    struct shape shape = {.flows = MANY, .steer = 200, .match = 800};
    struct model_options options = on("flow", 1);
    options.dedicated_producer = true;
    assert_between(speedup(shape, options), 1.24, 1.25);
}

TEST(assumptions_and_the_machine_change_the_time)
{
    struct shape shape = {.flows = MANY, .track = 200, .match = 800};
    struct model_options matcher = on("flow", 1), cores = on("flow", 1), crowded = on("flow", 2);
    struct model_options distant = on("flow", 2);
    matcher.matcher_speedup = 4;
    cores.core_speed = 0.25;
    crowded.machine = (struct machine){.crowd = 2, .slowdown = 1.25};
    distant.machine.line_streamed = 100;
    assert_between(speedup(shape, matcher), 2.499, 2.501);
    assert_between(speedup(shape, cores), 0.249, 0.251);
    assert_between(speedup(shape, crowded), 1.58, 1.61);
    assert_between(speedup(shape, distant), 1.3, 1.8);
}

TEST(the_interval_of_a_median_follows_the_sign_test)
{
    static const struct {
        size_t count;
        double median, low, high;
    } cases[] = {{1, 1, 1, 1},      {5, 3, 1, 5},        {9, 5, 2, 8},
                 {20, 10.5, 6, 15}, {100, 50.5, 40, 61}, {10000, 5000.5, 4902, 5099}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double *values = must_allocate(cases[i].count, sizeof *values);
        for (size_t at = 0; at < cases[i].count; at++)
            values[at] = (double)(cases[i].count - at);
        struct spread spread = spread_of(values, cases[i].count);
        assert_between(spread.median, cases[i].median, cases[i].median);
        assert_between(spread.low, cases[i].low, cases[i].low);
        assert_between(spread.high, cases[i].high, cases[i].high);
        free(values);
    }
}

TEST(pairing_resolves_two_percent_on_a_drifting_machine)
{
    struct sample slower[21], faster[21];
    for (size_t round = 0; round < COUNT_OF(slower); round++) {
        faster[round].seconds = 1 + 0.05 * (double)round;
        slower[round].seconds = faster[round].seconds * (round == 3 ? 2 : 1.02);
    }
    struct spread spread = spread_of_speeds(faster, slower, COUNT_OF(slower));
    assert_between(spread.low, 1.019, 1.021);
    assert_between(spread.high, 1.019, 1.021);
}

/* One thread, and two schedulers on two: the reference, and a rival with this lead over it. */
struct rivalry {
    struct sample samples[3][FEWEST_FOR_CONFIDENCE];
    struct measurement measurements[3];
    struct compare_options options;
    struct study study;
};

static void rivalry_init(struct rivalry *rivalry, struct spread lead)
{
    static const unsigned two = 2;
    *rivalry = (struct rivalry){
        .measurements = {{.threads = 1, .samples = rivalry->samples[0], .typical.seconds = 1},
                         {scheduler_table[0], .threads = 2, rivalry->samples[1],
                          .relative = {1, 1, 1}},
                         {scheduler_table[1], .threads = 2, rivalry->samples[2], .relative = lead}},
        .options = {.runs = FEWEST_FOR_CONFIDENCE,
                    .loops = 1,
                    .schedulers = scheduler_table,
                    .scheduler_count = 2,
                    .measured = {&two, 1}},
        .study = {&rivalry->options, .cores = 2, .reference = scheduler_table[0],
                  .measurements = {rivalry->measurements, 3, 3}},
    };
}

/* The scheduler of the table's bold row, which must be the one that the headline names, or NULL. */
static const struct scheduler *recommended(struct spread lead, unsigned runs)
{
    struct rivalry rivalry;
    struct text headline = {0};
    rivalry_init(&rivalry, lead);
    rivalry.options.runs = runs;
    say_recommendation(&rivalry.study, &headline);
    text_add_char(&headline, '\0');
    struct table table = table_of_measurements(&rivalry.study);
    const struct scheduler *bold = NULL;
    for (size_t i = 0; i < 2; i++) {
        if (!table.rows.items[2 + i].best)
            continue;
        assert_null(bold);
        bold = scheduler_table[i];
        assert_ptr_equal(strstr(headline.data, bold->name), headline.data + strlen("Use "));
    }
    assert_ptr_equal(strstr(headline.data, bold ? "Use " : "No scheduler"), headline.data);
    table_free(&table);
    text_free(&headline);
    return bold;
}

TEST(only_a_lead_beyond_the_spread_is_recommended)
{
    assert_ptr_equal(recommended((struct spread){1.10, 1.05, 1.15}, 6), scheduler_table[1]);
    assert_ptr_equal(recommended((struct spread){0.90, 0.85, 0.95}, 6), scheduler_table[0]);
    assert_null(recommended((struct spread){1.10, 1.05, 1.15}, 3));
    assert_null(recommended((struct spread){1.10, 0.95, 1.25}, 6));
    assert_null(recommended((struct spread){0.90, 0.75, 1.05}, 6));
    assert_null(recommended((struct spread){1.01, 1.005, 1.015}, 6));
}

TEST(a_prediction_is_the_median_and_range_of_its_recordings)
{
    static const unsigned eight = 8;
    static const double speedups[2][RECORDINGS] = {{5, 3, 4, 7, 6}, {6, 4, 5, 8, 7}};
    struct prediction predictions[2] = {{scheduler_table[0], .threads = 8},
                                        {scheduler_table[1], .threads = 8}};
    for (size_t i = 0; i < 2; i++)
        for (size_t take = 0; take < RECORDINGS; take++)
            predictions[i].forecasts[take] = (struct forecast){
                speedups[i][take], take ? BOTTLENECK_CORES : BOTTLENECK_OUTPUT, 0};
    struct rivalry rivalry;
    rivalry_init(&rivalry, (struct spread){1, 1, 1});
    rivalry.study.cores = 1;
    rivalry.options.predicted = (struct thread_counts){&eight, 1};
    rivalry.study.predictions.items = predictions;
    rivalry.study.predictions.count = 2;
    predictions_judge(&rivalry.study);
    assert_memory_equal(&predictions[0].speedup, &((struct spread){5, 3, 7}),
                        sizeof(struct spread));
    assert_int_equal(predictions[0].bottleneck, BOTTLENECK_OUTPUT);
    struct ranking verdict = verdict_of(&rivalry.study);
    assert_true(verdict_recommends(&verdict, scheduler_table[1], 8, true));
    predictions[1].forecasts[3].speedup = 6.9;
    predictions_judge(&rivalry.study);
    assert_false(verdict_of(&rivalry.study).clear);
}

static unsigned doubts_of(const struct study *study)
{
    struct text words = {0};
    unsigned doubts = 0;
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++)
        doubts |= (unsigned)say_doubt(study, doubt, &words) << doubt;
    text_free(&words);
    return doubts;
}

TEST(each_doubt_has_its_own_cause)
{
    struct rivalry rivalry;
    struct study *study = &rivalry.study;
    struct prediction prediction = {.threads = 8, .ring_size = 100};
    rivalry_init(&rivalry, (struct spread){1, 1, 1});
    study->predictions.items = &prediction;
    study->predictions.count = 1;
    study->batches = 200;
    struct processor_time start = {100, 50, 10};
    study->others_share = machine_others_share(start, (struct processor_time){120, 58, 21});
    assert_int_equal(doubts_of(study), 0);
    study->others_share = machine_others_share(start, (struct processor_time){120, 52, 21});
    assert_int_equal(doubts_of(study), 1 << DOUBT_BUSY);
    study->others_share = 0;
    study->batches = 199;
    assert_int_equal(doubts_of(study), 1 << DOUBT_RING);
    study->batches = 200;
    rivalry.measurements[0].typical.seconds = 0.1;
    assert_int_equal(doubts_of(study), 1 << DOUBT_BRIEF);
    rivalry.measurements[1].speedup = (struct spread){1.5, 1.2, 1.8};
    assert_int_equal(doubts_of(study), 1 << DOUBT_BRIEF | 1 << DOUBT_NOISY);
}

TEST(one_run_with_other_events_is_found)
{
    struct rivalry rivalry;
    rivalry_init(&rivalry, (struct spread){1, 1, 1});
    assert_null(study_dissenter(&rivalry.study));
    rivalry.samples[2][1].digest = 1;
    assert_ptr_equal(study_dissenter(&rivalry.study), &rivalry.measurements[2]);
    rivalry.samples[1][0].alerts = 1;
    assert_ptr_equal(study_dissenter(&rivalry.study), &rivalry.measurements[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_takes_the_sum_of_the_costs),
        cmocka_unit_test(many_even_flows_fill_every_worker),
        cmocka_unit_test(serial_stages_bound_the_speedup),
        cmocka_unit_test(only_spreading_speeds_up_one_flow),
        cmocka_unit_test(a_spread_flow_commits_in_order),
        cmocka_unit_test(a_dedicated_producer_only_produces),
        cmocka_unit_test(assumptions_and_the_machine_change_the_time),
        cmocka_unit_test(the_interval_of_a_median_follows_the_sign_test),
        cmocka_unit_test(pairing_resolves_two_percent_on_a_drifting_machine),
        cmocka_unit_test(flows_that_came_one_after_another_are_not_tracked_side_by_side),
        cmocka_unit_test(a_small_ring_holds_fewer_batches_to_spread),
        cmocka_unit_test(only_a_lead_beyond_the_spread_is_recommended),
        cmocka_unit_test(a_prediction_is_the_median_and_range_of_its_recordings),
        cmocka_unit_test(each_doubt_has_its_own_cause),
        cmocka_unit_test(one_run_with_other_events_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Each scheduler's policy, and what all of them promise. */
#include "../match/chance.h"
#include "../unit.h"
#include "sounder/sched.h"

enum { WORKERS = 4, THRESHOLD = 5, HEAVY = 10000 };

struct rig {
    const struct scheduler *scheduler;
    struct sched_view view;
    struct sched_flow flow;
    uint32_t hash;
};

static struct placement place(struct rig *rig, bool new_flow)
{
    rig->view.ranked = false; /* the tests lower loads, too */
    return sched_assign(rig->scheduler, &rig->view, &rig->flow, rig->hash, new_flow, 1);
}

/* Worker 2 has the least to do. The next batch's number needs 33 bits. */
static struct rig rig_for(const char *name)
{
    struct rig rig = {.view = {.workers = WORKERS,
                               .reassign_threshold = THRESHOLD,
                               .batch = UINT32_MAX,
                               .retired = UINT32_MAX,
                               .loads = {30, 20, 10, 40}}};
    for (unsigned worker = 0; worker < WORKERS; worker++)
        rig.view.finished[worker] = UINT32_MAX;
    for (size_t i = 0; scheduler_table[i]; i++)
        if (strcmp(scheduler_table[i]->name, name) == 0)
            rig.scheduler = scheduler_table[i];
    assert_non_null(rig.scheduler);
    return rig;
}

static void finish_tracking(struct rig *rig)
{
    rig->view.finished[rig->flow.worker] = ++rig->view.batch;
}

TEST(a_worker_that_was_long_without_work_is_not_taken_to_be_ahead)
{
    struct rig rig = rig_for("conservative");
    rig.view.batch += 3ULL << 30;
    assert_int_equal(place(&rig, true).worker, 2);
    rig.view.loads[2] = 100000;
    assert_int_equal(place(&rig, false).worker, 2);
    finish_tracking(&rig);
    assert_int_equal(place(&rig, false).worker, 1);
}

TEST(static_goes_by_the_hash_alone)
{
    struct rig rig = rig_for("static");
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        rig.hash = worker << 30 | 12345;
        assert_int_equal(place(&rig, true).worker, worker);
        rig.view.loads[worker] = HEAVY;
        finish_tracking(&rig);
        assert_int_equal(place(&rig, false).worker, worker);
    }
}

TEST(flow_takes_the_shortest_queue_and_stays)
{
    struct rig rig = rig_for("flow");
    assert_int_equal(place(&rig, true).worker, 2);
    assert_int_equal(rig.view.loads[2], 11);
    rig.view.loads[2] = HEAVY;
    finish_tracking(&rig);
    assert_int_equal(place(&rig, false).worker, 2);
}

TEST(conservative_moves_an_idle_flow_when_that_pays)
{
    struct rig rig = rig_for("conservative");
    assert_int_equal(place(&rig, true).worker, 2);
    rig.view.loads[2] = 25;
    finish_tracking(&rig);
    assert_int_equal(place(&rig, false).worker, 2);
    rig.view.loads[2] = HEAVY;
    for (unsigned i = 0; i < 2 * THRESHOLD; i++) {
        struct placement placement = place(&rig, false);
        assert_true(placement.worker == 2 && !placement.spread);
    }
    finish_tracking(&rig);
    assert_int_equal(place(&rig, false).worker, 1);
}

TEST(optimistic_spreads_a_backlog_toward_idle_workers)
{
    struct rig rig = rig_for("optimistic");
    place(&rig, true);
    rig.view.loads[2] = HEAVY;
    for (unsigned queued = 1; queued < THRESHOLD; queued++)
        assert_false(place(&rig, false).spread);
    assert_true(place(&rig, false).spread);
    for (unsigned worker = 0; worker < WORKERS; worker++)
        rig.view.loads[worker] = HEAVY;
    assert_false(place(&rig, false).spread);
}

TEST(a_steady_flow_is_no_backlog)
{
    struct rig rig = rig_for("optimistic");
    place(&rig, true);
    rig.view.loads[2] = HEAVY;
    for (unsigned batch = 0; batch < 10 * THRESHOLD; batch++) {
        rig.view.finished[2] = rig.view.batch++;
        assert_false(place(&rig, false).spread);
    }
}

TEST(a_spread_flow_is_idle_only_once_its_batch_retires)
{
    struct rig rig = rig_for("optimistic");
    place(&rig, true);
    rig.view.loads[2] = HEAVY;
    while (!place(&rig, false).spread)
        continue;
    finish_tracking(&rig);
    assert_int_equal(place(&rig, false).worker, 2);
    finish_tracking(&rig);
    rig.view.retired = rig.view.batch;
    assert_int_equal(place(&rig, false).worker, 1);
}

/* A batch in which `own` packets of 20 are the flow's. Returns where its last one went. */
static struct placement fill_batch(struct rig *rig, unsigned producer, unsigned own)
{
    struct placement placement = {0};
    rig->view.batch++;
    sched_begin_batch(&rig->view, producer);
    sched_begin_vote(&rig->view, sched_end_vote(&rig->view, rig->view.placed));
    for (unsigned i = 0; i < 20; i++) {
        struct sched_flow other = {0};
        if (i < own)
            placement = place(rig, false);
        else
            sched_assign(rig->scheduler, &rig->view, &other, 0, true, 1);
    }
    return placement;
}

TEST(a_dominant_flow_is_relayed_to_whoever_read_its_batch)
{
    struct rig rig = rig_for("optimistic");
    place(&rig, true);
    assert_false(fill_batch(&rig, 0, 16).relayed);
    uint64_t before = rig.view.batch;
    struct placement placement = fill_batch(&rig, 3, 16);
    assert_true(placement.relayed && placement.worker == 3);
    const struct handover *handover = &rig.view.handover;
    assert_true(handover->needed && handover->from == 2 && handover->to == 3);
    assert_int_equal(handover->after, before);
    assert_true(fill_batch(&rig, 3, 14).relayed);
    assert_false(handover->needed);
    placement = fill_batch(&rig, 1, 14);
    assert_true(!placement.relayed && placement.worker == 3);
}

TEST(only_optimistic_relays)
{
    for (size_t i = 0; scheduler_table[i]; i++) {
        struct rig rig = rig_for(scheduler_table[i]->name);
        place(&rig, true);
        fill_batch(&rig, 0, 20);
        assert_int_equal(fill_batch(&rig, 3, 20).relayed,
                         strcmp(rig.scheduler->name, "optimistic") == 0);
    }
}

TEST(no_scheduler_moves_a_flow_in_flight)
{
    uint64_t seed = 1;
    for (size_t i = 0; scheduler_table[i]; i++) {
        struct rig rig = rig_for(scheduler_table[i]->name);
        uint8_t worker = place(&rig, true).worker;
        for (unsigned step = 0; step < 100000; step++) {
            rig.view.loads[below(&seed, WORKERS)] = (uint32_t)below(&seed, HEAVY);
            rig.view.batch += (uint32_t)below(&seed, 2);
            assert_int_equal(place(&rig, false).worker, worker);
            rig.view.retired = rig.view.finished[worker] = rig.view.batch;
        }
    }
}

TEST(a_flow_that_fills_only_its_shard_is_not_dominant)
{
    struct rig rig = rig_for("optimistic");
    place(&rig, true);
    fill_batch(&rig, 0, 20);
    assert_ptr_equal(sched_end_vote(&rig.view, 26), &rig.flow);
    assert_null(sched_end_vote(&rig.view, 27));
}

TEST(the_least_loaded_worker_is_the_one_that_a_scan_finds)
{
    uint64_t seed = 1;
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers += 1 + workers / 8) {
        struct sched_view view = {.workers = workers};
        for (unsigned i = 0; i < workers; i++)
            view.loads[i] = (uint32_t)below(&seed, 100);
        for (unsigned step = 0; step < 1000; step++) {
            unsigned least = 0;
            for (unsigned i = 1; i < workers; i++)
                least = view.loads[i] < view.loads[least] ? i : least;
            assert_int_equal(sched_least_loaded(&view), least);
            view.loads[step % 2 ? least : below(&seed, workers)] += (uint32_t)below(&seed, 20);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_that_was_long_without_work_is_not_taken_to_be_ahead),
        cmocka_unit_test(static_goes_by_the_hash_alone),
        cmocka_unit_test(flow_takes_the_shortest_queue_and_stays),
        cmocka_unit_test(conservative_moves_an_idle_flow_when_that_pays),
        cmocka_unit_test(optimistic_spreads_a_backlog_toward_idle_workers),
        cmocka_unit_test(a_steady_flow_is_no_backlog),
        cmocka_unit_test(a_spread_flow_is_idle_only_once_its_batch_retires),
        cmocka_unit_test(a_dominant_flow_is_relayed_to_whoever_read_its_batch),
        cmocka_unit_test(only_optimistic_relays),
        cmocka_unit_test(a_flow_that_fills_only_its_shard_is_not_dominant),
        cmocka_unit_test(the_least_loaded_worker_is_the_one_that_a_scan_finds),
        cmocka_unit_test(no_scheduler_moves_a_flow_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

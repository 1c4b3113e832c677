/* The producer role: read a block, steer it into a batch, and queue the workers' shares. */
#include <stdlib.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/common_settings.h"

enum { SHORT_OF_MEMORY_EIGHTHS = 6 }; /* the rest is for the batches in flight */

enum {
    FEWEST_BATCHES = 4,
    MOST_SPARE_PARCELS = 32,
    USUAL_BLOCK_BYTES = 256 << 10,
    USUAL_PARCEL_BYTES = 128 << 10,
};

void producer_plan_memory(struct engine *engine)
{
    unsigned workers = engine->options.threads;
    engine->ring_size = MIN_OF(BATCHES_PER_THREAD * (workers + 1), MOST_BATCHES);
    engine->most_spare_parcels = MOST_SPARE_PARCELS;
    if (!setting_read_text(settings_root(engine->options.settings), &common_rows[COMMON_MEMORY]))
        return;
    /* A batch holds its frames, its items and shares, and two spare parcels. */
    engine->batch_charge = USUAL_BLOCK_BYTES + 2 * (size_t)USUAL_PARCEL_BYTES +
                           BATCH_MAX_ITEMS * (sizeof(struct item) + workers * sizeof(uint16_t));
    size_t affordable = tracking_budget(engine->tracking)->limit / 4 / engine->batch_charge;
    engine->ring_size = (uint32_t)MIN_OF(engine->ring_size, MAX_OF(affordable, FEWEST_BATCHES));
    engine->most_spare_parcels = 2 * engine->ring_size / workers;
    engine->most_spare_parcels = MIN_OF(engine->most_spare_parcels, MOST_SPARE_PARCELS);
}

static struct batch *batch_new(struct engine *engine)
{
    unsigned workers = engine->options.threads;
    atomic_fetch_add_explicit(&tracking_budget(engine->tracking)->used, engine->batch_charge,
                              memory_order_relaxed);
    struct batch *batch = must_allocate(1, sizeof *batch);
    batch->steered.items = must_allocate_aligned(BATCH_MAX_ITEMS, sizeof(struct item));
    batch->steered.shares = must_allocate(workers, sizeof(struct share));
    batch->events = must_allocate(workers, sizeof(struct event_list *));
    batch->late_packets = must_allocate(workers, sizeof(struct arena));
    for (unsigned i = 0; i < workers; i++) {
        batch->steered.shares[i].items = must_allocate(BATCH_MAX_ITEMS, sizeof(uint16_t));
        batch->events[i] = event_list_new(&engine->events);
    }
    return batch;
}

static void batch_free(struct batch *batch, unsigned workers)
{
    for (unsigned i = 0; i < workers; i++) {
        free(batch->steered.shares[i].items);
        event_list_free(batch->events[i]);
        arena_free(&batch->late_packets[i]);
    }
    free(batch->steered.datagrams.items);
    free(batch->steered.shares);
    free(batch->steered.items);
    free(batch->events);
    free(batch->late_packets);
    free(batch);
}

static void recycle_retired(struct engine *engine)
{
    struct producer *producer = &engine->producer;
    struct capture *capture = engine->options.capture;
    producer->view.retired = atomic_load_explicit(&engine->retired, memory_order_seq_cst);
    for (; producer->recycled != producer->view.retired; producer->recycled++) {
        struct batch *batch = engine->ring[producer->recycled % MOST_BATCHES].batch;
        if (batch->block)
            capture->source->release(capture, batch->block);
        while (batch->steered.datagrams.count)
            free(batch->steered.datagrams.items[--batch->steered.datagrams.count]);
        for (unsigned i = 0; i < engine->options.threads; i++)
            arena_free(&batch->late_packets[i]);
        batch->next_spare = producer->spare;
        producer->spare = batch;
    }
}

/* Gives steering something to do. False if there is nothing now. */
static bool fetch(struct engine *engine, bool may_block)
{
    struct producer *producer = &engine->producer;
    struct capture *capture = engine->options.capture;
    enum capture_status status =
        atomic_load_explicit(&engine->stopping, memory_order_relaxed)
            ? CAPTURE_END
            : capture->source->next(capture, may_block, &producer->block, &producer->error);
    if (status == CAPTURE_BLOCK) {
        steering_take_block(producer->steering, producer->block);
        return true;
    }
    producer->block = NULL;
    if (status == CAPTURE_IDLE) {
        if (capture->source->live && may_block)
            steering_advance_clock(producer->steering, clock_wall());
        return capture->source->live && may_block;
    }
    producer->failed = status == CAPTURE_FAILED;
    producer->input_ended = true;
    steering_end_all(producer->steering);
    return true;
}

/*
 * As a live ring fills, give up the tails of ever smaller flows, before the kernel drops packets
 * at random. Attacks are mostly near a flow's start, and most bytes are far from it.
 */
static uint64_t shedding_point(const struct engine *engine)
{
    static const struct {
        unsigned percent;
        uint64_t bytes;
    } steps[] = {{97, 0}, {90, 2 << 10}, {80, 16 << 10}, {70, 128 << 10}, {60, 1 << 20}};
    unsigned full = engine->sheds ? capture_ring_percent(engine->options.capture) : 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (full >= steps[i].percent)
            return steps[i].bytes;
    return UINT64_MAX;
}

static struct batch *begin_batch(struct engine *engine, unsigned holder)
{
    struct producer *producer = &engine->producer;
    struct sched_view *view = &producer->view;
    struct batch *batch = producer->spare ? producer->spare : batch_new(engine);
    producer->spare = batch->next_spare;
    batch->number = view->batch = atomic_load_explicit(&engine->published, memory_order_seq_cst);
    batch->steered.count = 0;
    batch->block = NULL;
    view->short_of_memory =
        budget_exceeds(tracking_budget(engine->tracking), SHORT_OF_MEMORY_EIGHTHS);
    batch->shed_after = shedding_point(engine);
    for (unsigned i = 0; i < view->workers; i++) {
        const struct worker *worker = &engine->workers[i];
        /* Pairs with the worker's store after a share: a flow that moves brings its state along. */
        view->finished[i] = atomic_load_explicit(&worker->finished_batch, memory_order_acquire);
        view->loads[i] = producer->queued_weight[i] -
                         atomic_load_explicit(&worker->finished_weight, memory_order_relaxed);
        batch->steered.shares[i].count = batch->steered.shares[i].weight = 0;
    }
    sched_begin_batch(view, holder);
    return batch;
}

static void publish(struct engine *engine, struct batch *batch)
{
    struct ring_slot *slot = &engine->ring[batch->number % MOST_BATCHES];
    unsigned workers = engine->options.threads, shares = 0;
    for (unsigned i = 0; i < workers; i++)
        shares += batch->steered.shares[i].count > 0;
    atomic_store_explicit(&engine->numbered, batch->number + 1, memory_order_seq_cst);
    batch->detector = atomic_load_explicit(&engine->detector, memory_order_seq_cst);
    batch->handover = engine->producer.view.handover;
    if (atomic_load_explicit(&engine->relaying, memory_order_relaxed) !=
        engine->producer.view.relayed)
        atomic_store_explicit(&engine->relaying, engine->producer.view.relayed,
                              memory_order_relaxed);
    slot->batch = batch;
    /* The producer holds one count, so that the batch cannot retire while it is being queued. */
    atomic_store_explicit(&slot->unfinished, shares + 1, memory_order_seq_cst);
    for (unsigned i = 0; i < workers; i++) {
        struct worker *worker = &engine->workers[i];
        if (!batch->steered.shares[i].count)
            continue;
        engine->producer.queued_weight[i] += batch->steered.shares[i].weight;
        worker->queue[atomic_load_explicit(&worker->queue_tail, memory_order_seq_cst) %
                      MOST_BATCHES] = batch;
        atomic_fetch_add_explicit(&worker->queue_tail, 1, memory_order_seq_cst);
        worker_wake(worker);
    }
    atomic_fetch_add_explicit(&engine->published, 1, memory_order_seq_cst);
}

static bool has_room(const struct engine *engine)
{
    uint64_t retired = atomic_load_explicit(&engine->retired, memory_order_seq_cst);
    return !atomic_load_explicit(&engine->produced_all, memory_order_seq_cst) &&
           atomic_load_explicit(&engine->published, memory_order_seq_cst) - retired <
               engine->ring_size;
}

bool producer_is_wanted(const struct engine *engine)
{
    return !atomic_load_explicit(&engine->producing, memory_order_seq_cst) && has_room(engine);
}

bool producer_try(struct worker *worker, bool may_block)
{
    struct engine *engine = worker->engine;
    if (!producer_is_wanted(engine) ||
        atomic_exchange_explicit(&engine->producing, true, memory_order_seq_cst))
        return false;
    struct producer *producer = &engine->producer;
    /* The last holder of the role may have queued work here, which must not wait for input. */
    may_block &= atomic_load_explicit(&worker->queue_head, memory_order_seq_cst) ==
                 atomic_load_explicit(&worker->queue_tail, memory_order_seq_cst);
    bool room = has_room(engine);
    observe_stage(engine, STAGE_READ);
    recycle_retired(engine);
    bool produced = room && (producer->steering_left || fetch(engine, may_block));
    uint64_t number = atomic_load_explicit(&engine->published, memory_order_seq_cst);
    if (produced) {
        observe_stage(engine, STAGE_STEER);
        struct batch *batch = begin_batch(engine, worker->index);
        producer->steering_left =
            steering_fill(producer->steering, &producer->view, &batch->steered);
        if (!producer->steering_left)
            batch->block = producer->block;
        bool idle = !batch->steered.count;
        publish(engine, batch);
        atomic_store_explicit(&engine->produced_all,
                              producer->input_ended && !producer->steering_left,
                              memory_order_seq_cst);
        atomic_store_explicit(&engine->producing, false, memory_order_seq_cst);
        if (!idle && !engine->options.dedicated_producer)
            engine_wake_one(engine); /* to take the role while this thread works */
        batch_finish_work(engine, number);
    } else {
        atomic_store_explicit(&engine->producing, false, memory_order_seq_cst);
    }
    return produced;
}

void producer_free(struct engine *engine)
{
    struct producer *producer = &engine->producer;
    recycle_retired(engine);
    while (producer->spare) {
        struct batch *batch = producer->spare;
        producer->spare = batch->next_spare;
        batch_free(batch, engine->options.threads);
    }
    steering_free(producer->steering);
}

/* The ring's size, and the memory of the batches in it. */
#include <stdlib.h>

#include "parts.h"
#include "sounder/common_settings.h"

enum {
    FEWEST_BATCHES = 4,
    MOST_SPARE_PARCELS = 32,
    MOST_SPARE_FOR_A_DEVICE = 1024,
    USUAL_BLOCK_BYTES = 256 << 10,
    USUAL_PARCEL_BYTES = 128 << 10,
};

static void fit_to_memory(struct engine *engine)
{
    unsigned workers = engine->options.threads;
    uint32_t asked = engine->options.queue_size * (workers + 1);
    engine->ring_size = asked ? MIN_OF(MAX_OF(asked, FEWEST_BATCHES), MOST_BATCHES)
                              : choose_ring_size(engine->crew);
    /* With a device, each flow of the batches that are out has a parcel. */
    engine->most_spare_parcels =
        detector_driver(engine->options.detector) ? MOST_SPARE_FOR_A_DEVICE : MOST_SPARE_PARCELS;
    if (!setting_read_text(settings_root(engine->options.settings), &common_rows[COMMON_MEMORY]))
        return;
    /* A batch holds its frames, its items and their keys, and two spare parcels. */
    engine->batch_charge = USUAL_BLOCK_BYTES + 2 * (size_t)USUAL_PARCEL_BYTES +
                           BLOCK_MAX_FRAMES * 2 * sizeof(struct item);
    size_t affordable = tracking_budget(engine->tracking)->limit / 4 / engine->batch_charge;
    engine->ring_size = (uint32_t)MIN_OF(engine->ring_size, MAX_OF(affordable, FEWEST_BATCHES));
    engine->most_spare_parcels = 2 * engine->ring_size / workers;
    engine->most_spare_parcels = MIN_OF(engine->most_spare_parcels, MOST_SPARE_PARCELS);
}

void batches_plan(struct engine *engine)
{
    fit_to_memory(engine);
    uint32_t slots = 1;
    while (slots < MAX_OF(engine->ring_size, choose_most_unsequenced(engine->crew)))
        slots *= 2;
    engine->ring_mask = slots - 1;
    engine->ring = must_allocate_aligned(slots, sizeof *engine->ring);
    engine->intake.berths = must_allocate(2 * (size_t)slots, sizeof *engine->intake.berths);
}

static struct batch *batch_new(struct engine *engine)
{
    unsigned workers = engine->options.threads;
    atomic_fetch_add_explicit(&tracking_budget(engine->tracking)->used, engine->batch_charge,
                              memory_order_relaxed);
    struct batch *batch = must_allocate(1, sizeof *batch);
    batch->steered = item_batch_new(workers);
    batch->events = must_allocate(workers, sizeof(struct event_list *));
    batch->late_packets = must_allocate(workers, sizeof(struct arena));
    batch->view.workers = workers;
    /* A spread flow's packets would wait for their parcels, and all later verdicts for them. */
    batch->view.reassign_threshold =
        engine->options.protocols->in_line ? UINT32_MAX : engine->options.reassign_threshold;
    for (unsigned i = 0; i < workers; i++)
        batch->events[i] = event_list_new(&engine->events);
    return batch;
}

static void batch_free(struct batch *batch, unsigned workers)
{
    for (unsigned i = 0; i < workers; i++)
        event_list_free(batch->events[i]);
    item_batch_free(batch->steered);
    free(batch->events);
    free(batch->late_packets);
    free(batch->notes);
    free(batch);
}

struct batch *batch_take(struct engine *engine)
{
    pthread_mutex_lock(&engine->spare_lock);
    struct batch *batch = engine->spare;
    if (batch)
        engine->spare = batch->next_spare;
    pthread_mutex_unlock(&engine->spare_lock);
    return batch ? batch : batch_new(engine);
}

void batch_reserve_notes(struct batch *batch)
{
    if (batch->note_capacity > batch->steered->count)
        return;
    batch->note_capacity = batch->steered->count + BLOCK_MAX_FRAMES / 4;
    batch->notes = must_resize(batch->notes, batch->note_capacity, sizeof *batch->notes);
}

static void make_spare(struct engine *engine, struct batch *batch)
{
    struct capture *capture = engine->input;
    if (batch->block)
        capture->source->release(capture, batch->block);
    batch->block = NULL;
    batch->digests = NULL;
    batch->ends_input = false;
    item_batch_clear(batch->steered);
    if (atomic_exchange_explicit(&batch->has_late_packets, false, memory_order_relaxed))
        for (unsigned i = 0; i < engine->options.threads; i++)
            arena_free(&batch->late_packets[i]);
    pthread_mutex_lock(&engine->spare_lock);
    batch->next_spare = engine->spare;
    engine->spare = batch;
    pthread_mutex_unlock(&engine->spare_lock);
}

void batches_recycle(struct engine *engine)
{
    pthread_mutex_lock(&engine->spare_lock);
    struct batch *batch = engine->first_retired;
    engine->first_retired = NULL;
    pthread_mutex_unlock(&engine->spare_lock);
    while (batch) {
        struct batch *next = batch->next_spare;
        make_spare(engine, batch);
        batch = next;
    }
}

void batch_retire(struct engine *engine, struct batch *batch)
{
    if (!batch->block) {
        make_spare(engine, batch);
        return;
    }
    batch->next_spare = NULL;
    pthread_mutex_lock(&engine->spare_lock);
    *(engine->first_retired ? &engine->last_retired->next_spare : &engine->first_retired) = batch;
    engine->last_retired = batch;
    pthread_mutex_unlock(&engine->spare_lock);
}

void batches_free(struct engine *engine)
{
    batches_recycle(engine);
    while (engine->spare) {
        struct batch *batch = engine->spare;
        engine->spare = batch->next_spare;
        batch_free(batch, engine->options.threads);
    }
    free(engine->ring);
    free(engine->intake.berths);
}

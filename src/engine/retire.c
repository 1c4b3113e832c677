/*
 * Retiring batches: whoever finishes the oldest merges its events, and those of any finished ones
 * after it.
 */
#include "parts.h"

static bool oldest_is_finished(struct engine *engine)
{
    uint64_t oldest = atomic_load_explicit(&engine->retired, memory_order_seq_cst);
    return atomic_load_explicit(&ring_slot_of(engine, oldest)->finished, memory_order_seq_cst) ==
           oldest + 1;
}

static void output_batch(const struct engine *engine, const struct batch *batch)
{
    const struct engine_options *options = &engine->options;
    struct packet_run packets = {batch->steered->items, batch->steered->count, sizeof(struct item),
                                 batch->notes,          options->capture,      batch->block,
                                 batch->steered->places};
    observe_stage(engine, STAGE_OUTPUT);
    outputs_merge(options->outputs, batch->events, options->threads, packets);
}

void batch_add_work(struct engine *engine, uint64_t number)
{
    atomic_fetch_add_explicit(&ring_slot_of(engine, number)->unfinished, 1, memory_order_seq_cst);
}

void batch_finish_work(struct engine *engine, uint64_t number)
{
    struct ring_slot *slot = ring_slot_of(engine, number);
    if (atomic_fetch_sub_explicit(&slot->unfinished, 1, memory_order_seq_cst) > 1)
        return;
    outputs_order(slot->batch->events, engine->options.threads);
    atomic_store_explicit(&slot->finished, number + 1, memory_order_seq_cst);
    /* If another thread has the role, it looks again after giving the role up. */
    while (oldest_is_finished(engine) &&
           !atomic_exchange_explicit(&engine->reporting, true, memory_order_seq_cst)) {
        while (oldest_is_finished(engine)) {
            uint64_t oldest = atomic_load_explicit(&engine->retired, memory_order_relaxed);
            struct batch *batch = ring_slot_of(engine, oldest)->batch;
            output_batch(engine, batch);
            batch_retire(engine, batch);
            atomic_fetch_add_explicit(&engine->retired, 1, memory_order_seq_cst);
            engine_wake_queued(engine);
        }
        atomic_store_explicit(&engine->reporting, false, memory_order_seq_cst);
        if (atomic_load_explicit(&engine->produced_all, memory_order_seq_cst))
            engine_wake_all(engine);
        else if (engine->options.dedicated_producer)
            worker_wake(&engine->workers[engine->options.threads]);
        else if (!atomic_load_explicit(&engine->reader.taken, memory_order_seq_cst))
            engine_wake_one(engine);
    }
}

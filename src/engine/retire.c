/* The end of a batch: whoever finishes the oldest one reports it, and any finished after it. */
#include "parts.h"

static struct ring_slot *slot_of(struct engine *engine, uint64_t number)
{
    return &engine->ring[number % MOST_BATCHES];
}

static bool oldest_is_finished(struct engine *engine)
{
    uint64_t oldest = engine->retired;
    return oldest != engine->published && !slot_of(engine, oldest)->unfinished;
}

static void output_batch(const struct engine *engine, const struct batch *batch)
{
    const struct engine_options *options = &engine->options;
    struct packet_run packets = {batch->steered.items, batch->steered.count, sizeof(struct item)};
    observe_stage(engine, STAGE_OUTPUT);
    if (options->outputs_lock)
        pthread_mutex_lock(options->outputs_lock);
    outputs_merge(options->outputs, batch->events, options->threads, packets);
    if (options->outputs_lock)
        pthread_mutex_unlock(options->outputs_lock);
}

void batch_add_work(struct engine *engine, uint64_t number)
{
    slot_of(engine, number)->unfinished++;
}

void batch_finish_work(struct engine *engine, uint64_t number)
{
    if (--slot_of(engine, number)->unfinished)
        return;
    /* A batch that finishes while another thread has the role is caught by that thread's recheck.
     */
    while (oldest_is_finished(engine) && !atomic_exchange(&engine->reporting, true)) {
        while (oldest_is_finished(engine)) {
            output_batch(engine, slot_of(engine, engine->retired)->batch);
            engine->retired++;
            engine_wake_queued(engine);
        }
        engine->reporting = false;
        if (engine->produced_all)
            engine_wake_all(engine);
        else if (engine->options.dedicated_producer)
            worker_wake(&engine->workers[engine->options.threads]);
        else if (!engine->producing)
            engine_wake_one(engine);
    }
}

/* Where overflow meets the engine. */
#include "parts.h"

/* Before flows are thinned out or evicted, a peer asks for no more. */
enum { SHORT_OF_MEMORY_EIGHTHS = 5, SHORT_OF_FLOWS_EIGHTHS = 7 };

bool engine_open_overflow(struct engine *engine, struct error *error)
{
    const struct engine_options *options = &engine->options;
    if (!overflow_open(&engine->overflow, options->settings, options->capture->source,
                       options->protocols->in_line, error))
        return false;
    for (unsigned i = 0; engine->overflow && i < options->threads; i++)
        engine->workers[i].courier = courier_new(engine->overflow, &engine->workers[i].counters);
    return true;
}

void engine_close_overflow(struct engine *engine)
{
    for (unsigned i = 0; i < engine->thread_count; i++)
        courier_free(engine->workers[i].courier);
    overflow_close(engine->overflow);
}

bool engine_peer(const struct engine *engine, size_t index, struct peer_statistics *statistics)
{
    return overflow_peer(engine->overflow, index, statistics);
}

void worker_tend_overflow(struct worker *worker)
{
    struct engine *engine = worker->engine;
    struct memory_use flows = steering_flow_memory(engine->intake.steering);
    const struct sensor_load load = {
        capture_ring_percent(engine->options.capture),
        budget_exceeds(tracking_budget(engine->tracking), SHORT_OF_MEMORY_EIGHTHS) ||
            (flows.limit && flows.used > flows.limit / 8 * SHORT_OF_FLOWS_EIGHTHS)};
    overflow_tend(engine->overflow, load, &worker->counters);
}

void worker_plan_overflow(struct worker *worker, struct batch *batch)
{
    struct overflow *overflow = worker->engine->overflow;
    steering_open_envelopes(batch->steered, overflow_judge(overflow), &worker->counters);
    overflow_make_plan(overflow, item_batch_overflow_plan(batch->steered));
}

bool worker_hand_over(struct worker *worker, const struct item *item, uint32_t order)
{
    struct batch *batch = worker->batch;
    if (batch->notes)
        batch->notes[order] =
            (struct packet_note){.frame_number = batch->steered->first_frame + item->frame};
    return courier_take(worker->courier, item);
}

/* Producing a batch begins with the reader role, which is held only to get the next block. */
#include "parts.h"
#include "sounder/clock.h"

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

/* Whether every block that was read is in the workers' queues. */
static bool intake_is_empty(const struct engine *engine)
{
    const struct intake *intake = &engine->intake;
    return atomic_load_explicit(&engine->reader.blocks, memory_order_seq_cst) ==
               atomic_load_explicit(&intake->gates[GATE_SEQUENCE].turn, memory_order_seq_cst) &&
           atomic_load_explicit(&intake->sequenced, memory_order_seq_cst) ==
               atomic_load_explicit(&engine->published, memory_order_seq_cst);
}

static bool has_room(const struct engine *engine)
{
    /* The later counts are read first, so that no difference is negative. */
    const struct intake *intake = &engine->intake;
    uint64_t retired = atomic_load_explicit(&engine->retired, memory_order_seq_cst);
    uint64_t turn = atomic_load_explicit(&intake->gates[GATE_SEQUENCE].turn, memory_order_seq_cst);
    uint64_t in_ring = atomic_load_explicit(&intake->sequenced, memory_order_seq_cst) - retired;
    uint64_t unsequenced =
        atomic_load_explicit(&engine->reader.blocks, memory_order_seq_cst) - turn;
    return !atomic_load_explicit(&engine->reader.input_ended, memory_order_seq_cst) &&
           may_read_block(engine->crew, engine->ring_size, unsequenced, in_ring);
}

bool producer_is_wanted(const struct engine *engine)
{
    const struct reader_role *reader = &engine->reader;
    return !atomic_load_explicit(&reader->taken, memory_order_seq_cst) && has_room(engine) &&
           (!atomic_load_explicit(&reader->dry, memory_order_seq_cst) || intake_is_empty(engine));
}

/* A batch for the next block, for the time on a silent link, or for the input's end; or NULL. */
static struct batch *fetch(struct engine *engine, bool may_block)
{
    struct reader_role *reader = &engine->reader;
    struct capture *capture = engine->input;
    const struct capture_source *source = capture->source;
    struct capture_block *block = NULL;
    enum capture_status status = CAPTURE_END;
    if (engine->offload || !atomic_load_explicit(&engine->stopping, memory_order_relaxed))
        status = (source->reserve ? source->reserve : source->next)(capture, may_block, &block,
                                                                    &reader->error);
    atomic_store_explicit(&reader->dry, status == CAPTURE_IDLE, memory_order_seq_cst);
    if (status == CAPTURE_IDLE && !(engine->options.capture->source->live && may_block))
        return NULL;
    struct batch *batch = batch_take(engine);
    if (status == CAPTURE_BLOCK) {
        batch->block = block;
        if (UNLIKELY(engine->offload) && ((struct digested_block *)block)->digests.by_frame)
            batch->digests = &((struct digested_block *)block)->digests;
    } else if (status == CAPTURE_IDLE) {
        item_batch_advance_clock(batch->steered, clock_wall());
    } else {
        reader->failed = status == CAPTURE_FAILED;
        atomic_store_explicit(&reader->input_ended, true, memory_order_seq_cst);
        batch->ends_input = true;
        item_batch_end_all(batch->steered);
    }
    batch->shed_after = shedding_point(engine);
    batch->number = atomic_fetch_add_explicit(&reader->blocks, 1, memory_order_seq_cst);
    return batch;
}

static bool pauses_for_inquiry(struct engine *engine)
{
    if (LIKELY(atomic_load_explicit(&engine->reader.inquiry.phase, memory_order_relaxed) !=
               INQUIRY_ASKED))
        return false;
    if (!intake_is_empty(engine) || engine->retired != engine->published)
        return true;
    inquiry_answer(engine);
    return false;
}

bool producer_try(struct worker *worker, bool may_block)
{
    struct engine *engine = worker->engine;
    if (!producer_is_wanted(engine) ||
        atomic_exchange_explicit(&engine->reader.taken, true, memory_order_seq_cst))
        return false;
    /* Work that is queued here, or may still come here, must not wait for input. */
    may_block = may_block && intake_is_empty(engine) && !worker_queued_shares(worker);
    observe_stage(engine, STAGE_READ);
    batches_recycle(engine);
    struct batch *batch =
        has_room(engine) && !pauses_for_inquiry(engine) ? fetch(engine, may_block) : NULL;
    if (UNLIKELY(engine->overflow))
        worker_tend_overflow(worker);
    atomic_store_explicit(&engine->reader.taken, false, memory_order_seq_cst);
    if (!batch)
        return false;
    if (batch->block && !engine->options.dedicated_producer)
        engine_wake_one(engine); /* to read the next while this thread steers */
    intake_admit(worker, batch);
    return true;
}

/*
 * From a block to its workers' queues. The thread that read a block takes it through a row of
 * gates, each of which lets batches pass one at a time and in order. So while one batch is at a
 * shard, the next can be at the shard before, and a batch's packets stay in one core's cache.
 *
 * No thread waits long at a gate. It parks the batch and does other work, and whichever thread
 * next finds that the batch's turn has come takes it on. Raising a gate's turn releases all that
 * the step wrote, and reading it acquires that.
 */
#include "parts.h"

enum { SHORT_OF_MEMORY_EIGHTHS = 6 }; /* the rest is for the batches in flight */

static uint64_t turn_at(const struct engine *engine, unsigned gate)
{
    return atomic_load_explicit(&engine->intake.gates[gate].turn, memory_order_seq_cst);
}

static void give_turn(struct engine *engine, unsigned gate, uint64_t number)
{
    atomic_store_explicit(&engine->intake.gates[gate].turn, number, memory_order_seq_cst);
}

static bool shards_are_quiet(const struct engine *engine)
{
    return atomic_load_explicit(&engine->intake.sequenced, memory_order_seq_cst) ==
           atomic_load_explicit(&engine->published, memory_order_seq_cst);
}

/* For the batch whose turn it is. */
static bool is_open(const struct engine *engine, unsigned gate)
{
    if (gate != GATE_SEQUENCE)
        return true;
    const struct intake *intake = &engine->intake;
    uint64_t retired = atomic_load_explicit(&engine->retired, memory_order_seq_cst);
    uint64_t sequenced = atomic_load_explicit(&intake->sequenced, memory_order_seq_cst);
    return sequenced - retired < engine->ring_size &&
           (!atomic_load_explicit(&intake->needs_quiet, memory_order_seq_cst) ||
            shards_are_quiet(engine));
}

static struct berth *berth_of(const struct engine *engine, unsigned gate, uint64_t number)
{
    size_t first = gate < GATE_SHARDS ? 0 : engine->ring_mask + (size_t)1;
    return &engine->intake.berths[first + (number & engine->ring_mask)];
}

static uint64_t tag_of(unsigned gate, uint64_t number)
{
    return number * MOST_GATES + gate + 1;
}

static void park(struct engine *engine, struct batch *batch)
{
    struct berth *berth = berth_of(engine, batch->gate, batch->number);
    berth->batch = batch;
    atomic_fetch_add_explicit(&engine->intake.parked, 1, memory_order_seq_cst);
    atomic_store_explicit(&berth->tag, tag_of(batch->gate, batch->number), memory_order_seq_cst);
}

static bool await_turn(const struct engine *engine, const struct batch *batch)
{
    for (unsigned spin = 0;
         turn_at(engine, batch->gate) != batch->number || !is_open(engine, batch->gate); spin++) {
        if (spin == engine->intake.spins)
            return false;
        spin_once();
    }
    return true;
}

static void settle(struct worker *worker, struct batch *batch)
{
    struct engine *engine = worker->engine;
    struct capture *capture = engine->input;
    observe_stage(engine, STAGE_READ);
    if (batch->block && capture->source->settle)
        capture->source->settle(capture, batch->block);
    give_turn(engine, batch->gate++, batch->number + 1);
    observe_stage(engine, STAGE_CLASSIFY);
    if (UNLIKELY(batch->digests))
        steering_classify_digested(engine->intake.steering, batch->steered, batch->digests,
                                   &worker->counters);
    else if (batch->block)
        steering_classify(engine->intake.steering, batch->steered, batch->block, &worker->counters);
}

static void take_view(struct worker *holder, struct batch *batch)
{
    struct engine *engine = holder->engine;
    struct sched_view *view = &batch->view;
    view->batch = batch->number;
    view->retired = atomic_load_explicit(&engine->retired, memory_order_acquire);
    view->short_of_memory =
        budget_exceeds(tracking_budget(engine->tracking), SHORT_OF_MEMORY_EIGHTHS);
    for (unsigned i = 0; i < view->workers; i++) {
        const struct worker *worker = &engine->workers[i];
        /* Pairs with the worker's store after a share: a flow that moves brings its state along. */
        view->finished[i] = atomic_load_explicit(&worker->finished_batch, memory_order_acquire);
        uint32_t done = atomic_load_explicit(&worker->finished_weight, memory_order_acquire);
        view->loads[i] = atomic_load_explicit(&worker->queued_weight, memory_order_relaxed) - done;
    }
    sched_begin_batch(view, holder->index);
}

/* Gives the batch to go on with: this one, or the first part of it, which leaves the rest parked.
 */
static struct batch *sequence(struct worker *worker, struct batch *batch)
{
    struct engine *engine = worker->engine;
    struct intake *intake = &engine->intake;
    observe_stage(engine, STAGE_SEQUENCE);
    enum sequence_status status = steering_sequence(intake->steering, batch->steered,
                                                    shards_are_quiet(engine), &worker->counters);
    atomic_store_explicit(&intake->needs_quiet, status == SEQUENCE_NEEDS_QUIET,
                          memory_order_seq_cst);
    atomic_store_explicit(&intake->cuts_parts, status == SEQUENCE_NEEDS_PART, memory_order_seq_cst);
    if (status == SEQUENCE_NEEDS_QUIET)
        return batch;
    uint64_t block = batch->number;
    struct batch *next = batch;
    if (status == SEQUENCE_NEEDS_PART) {
        next = batch_take(engine);
        next->shed_after = batch->shed_after;
        steering_cut_part(intake->steering, batch->steered, next->steered);
    }
    next->number = atomic_fetch_add_explicit(&intake->sequenced, 1, memory_order_seq_cst);
    next->gate = GATE_SHARDS;
    if (next == batch)
        give_turn(engine, GATE_SEQUENCE, block + 1);
    else
        park(engine, batch);
    if (atomic_load_explicit(&intake->parked, memory_order_seq_cst) &&
        !engine->options.dedicated_producer)
        engine_wake_one(engine);
    observe_stage(engine, STAGE_CLASSIFY);
    if (UNLIKELY(engine->overflow))
        worker_plan_overflow(worker, next);
    steering_arrange(intake->steering, next->steered);
    take_view(worker, next);
    return next;
}

static void run_shard(struct worker *worker, struct batch *batch)
{
    struct engine *engine = worker->engine;
    if (batch->gate == GATE_SHARDS)
        observe_stage(engine, STAGE_STEER);
    batch->view.producer = worker->index;
    steering_run_shard(engine->intake.steering, batch->gate - GATE_SHARDS, batch->steered,
                       &batch->view, &worker->counters);
    give_turn(engine, batch->gate++, batch->number + 1);
    if (batch->gate == engine->intake.last_gate) {
        observe_stage(engine, STAGE_CLASSIFY);
        steering_finish(batch->steered);
        if (engine->outputs_needs.notes)
            batch_reserve_notes(batch);
    }
}

static void queue_shares(struct engine *engine, struct batch *batch)
{
    const struct share *shares = batch->steered->shares;
    struct ring_slot *slot = ring_slot_of(engine, batch->number);
    unsigned workers = engine->options.threads, busy = 0;
    for (unsigned i = 0; i < workers; i++) {
        busy += shares[i].count > 0;
        if (shares[i].count)
            __builtin_prefetch(&engine->workers[i].queue_tail, 1);
    }
    slot->batch = batch;
    /* One count is this thread's, so that the batch cannot retire while it is being queued. */
    atomic_store_explicit(&slot->unfinished, busy + 1, memory_order_seq_cst);
    for (unsigned i = 0; i < workers; i++) {
        struct worker *worker = &engine->workers[i];
        if (!shares[i].count)
            continue;
        uint32_t tail = atomic_load_explicit(&worker->queue_tail, memory_order_relaxed);
        worker->queue[tail & engine->ring_mask] = batch;
        atomic_fetch_add_explicit(&worker->queued_weight, shares[i].weight, memory_order_relaxed);
        atomic_store_explicit(&worker->queue_tail, tail + 1, memory_order_seq_cst);
    }
}

static void publish(struct engine *engine, struct batch *batch)
{
    uint64_t number = batch->number;
    observe_stage(engine, STAGE_SEQUENCE);
    atomic_store_explicit(&engine->numbered, number + 1, memory_order_seq_cst);
    batch->detector = atomic_load_explicit(&engine->detector, memory_order_seq_cst);
    if (UNLIKELY(batch->digests)) {
        batch->digests->first_frame = batch->steered->first_frame;
        batch->digests = detector_can_use(batch->detector, batch->digests) ? batch->digests : NULL;
    }
    if (atomic_load_explicit(&engine->relaying, memory_order_relaxed) != batch->view.relayed)
        atomic_store_explicit(&engine->relaying, batch->view.relayed, memory_order_relaxed);
    queue_shares(engine, batch);
    atomic_store_explicit(&engine->published, number + 1, memory_order_seq_cst);
    if (batch->ends_input)
        atomic_store_explicit(&engine->produced_all, true, memory_order_seq_cst);
    give_turn(engine, batch->gate, number + 1);
    engine_wake_queued(engine);
    if ((batch->block || atomic_load_explicit(&engine->intake.parked, memory_order_seq_cst)) &&
        !engine->options.dedicated_producer)
        engine_wake_one(engine); /* to produce while this thread works */
    batch_finish_work(engine, number);
}

static void advance(struct worker *worker, struct batch *batch)
{
    struct engine *engine = worker->engine;
    while (await_turn(engine, batch)) {
        if (batch->gate == engine->intake.last_gate) {
            publish(engine, batch);
            return;
        }
        if (batch->gate == GATE_SETTLE)
            settle(worker, batch);
        else if (batch->gate == GATE_SEQUENCE)
            batch = sequence(worker, batch);
        else
            run_shard(worker, batch);
        if (UNLIKELY(engine->delay_microseconds) && batch->gate % 4 == batch->number % 4)
            worker_dawdle(worker);
    }
    park(engine, batch);
}

void intake_admit(struct worker *worker, struct batch *batch)
{
    struct capture *capture = worker->engine->input;
    observe_stage(worker->engine, STAGE_CLASSIFY);
    if (batch->block && capture->source->load)
        capture->source->load(capture, batch->block);
    batch->gate = GATE_SETTLE;
    advance(worker, batch);
}

/* The berth of the oldest parked batch whose turn has come, or NULL. */
static struct berth *find_due(const struct engine *engine, bool short_of_work, uint64_t *tag)
{
    const struct intake *intake = &engine->intake;
    if (!atomic_load_explicit(&intake->parked, memory_order_seq_cst))
        return NULL;
    for (unsigned gate = intake->last_gate + 1; gate--;) {
        if (gate == GATE_SEQUENCE && !short_of_work &&
            atomic_load_explicit(&intake->cuts_parts, memory_order_seq_cst))
            continue;
        uint64_t turn = turn_at(engine, gate);
        struct berth *berth = berth_of(engine, gate, turn);
        *tag = tag_of(gate, turn);
        if (atomic_load_explicit(&berth->tag, memory_order_seq_cst) == *tag &&
            is_open(engine, gate))
            return berth;
    }
    return NULL;
}

bool intake_can_resume(const struct engine *engine, bool short_of_work)
{
    return find_due(engine, short_of_work, &(uint64_t){0});
}

bool intake_resume(struct worker *worker, bool short_of_work)
{
    struct engine *engine = worker->engine;
    uint64_t tag = 0;
    struct berth *berth = find_due(engine, short_of_work, &tag);
    if (!berth || !atomic_compare_exchange_strong_explicit(
                      &berth->tag, &tag, 0, memory_order_seq_cst, memory_order_seq_cst))
        return false;
    atomic_fetch_sub_explicit(&engine->intake.parked, 1, memory_order_seq_cst);
    advance(worker, berth->batch);
    return true;
}

#include "model.h"

#include <stdlib.h>

#include "model_state.h"

/* Cache lines that cross between cores, by what makes them. */
enum {
    LINES_OF_AN_ITEM = 3,     /* the item there and back, and its packet's headers */
    LINES_OF_STEERING = 2,    /* a flow's slot and its producer's line, when the role has moved */
    LINES_OF_A_HANDOVER = 4,  /* of a share or a parcel: both ends of its queue, itself, the ring */
    LINES_OF_A_MOVE = 2,      /* a flow's tracker line and session, which are prefetched */
    LINES_OF_A_LOOK_BACK = 2, /* the end of a moved flow's stream, which is not */
};

static struct slot *slot_of(struct model *model, uint32_t batch)
{
    return &model->ring[batch % model->options->ring_size];
}

/* It grows up to the crowd that was measured. A larger machine is taken to be no worse. */
static double slowdown_now(const struct model *model)
{
    const struct machine *machine = &model->options->machine;
    if (machine->crowd < 2 || machine->slowdown < 1)
        return 1;
    return 1 +
           (machine->slowdown - 1) * MIN_OF(model->busy, machine->crowd - 1) / (machine->crowd - 1);
}

/* `crossing` is spent waiting for cache lines. */
static bool begin(struct model *model, struct thread *thread, enum activity activity,
                  struct work work, double crossing)
{
    double computing = work.processor * slowdown_now(model) / model->options->core_speed;
    double away = computing + work.waiting + crossing;
    model->customers[thread->index] = (struct customer){away, work.served, 0, away + work.served};
    model->busy++;
    thread->activity = activity;
    thread->since = model->now;
    thread->until = model->now + away + work.served;
    model->outcome.computing += computing;
    model->outcome.serving += work.served;
    return true;
}

static struct placement place(struct model *model, size_t index, bool *moved)
{
    const struct recorded_item *item = &model->recording->items.items[index];
    bool flowless = item->flow == NO_FLOW, unplaced = flowless || item->marks & ITEM_NEW;
    struct sched_flow *flow = flowless ? &model->flowless : &model->flows[item->flow].sched;
    uint8_t before = flow->worker;
    struct placement placement = {0};
    if (item->marks & ITEM_NO_PACKET)
        placement = sched_keep(&model->view, flow, item->weight);
    else if (model->view.workers > 1)
        placement =
            sched_assign(model->options->scheduler, &model->view, flow,
                         model_flow_hash(flowless ? index : item->flow, model->options->hash_seed),
                         unplaced, item->weight);
    *moved = !unplaced && placement.worker != before;
    return placement;
}

/* Shards steer side by side, so only the busiest one's part of steering holds up the next batch. */
static double busiest_shard_share(const struct model *model, const struct recorded_batch *batch)
{
    size_t counts[MAX_SHARDS] = {0}, most = 0;
    unsigned shards = choose_shards(model->crew);
    for (size_t at = batch->first; at < batch->first + batch->count; at++) {
        size_t count = ++counts[model->recording->items.items[at].shard % shards];
        most = MAX_OF(most, count);
    }
    return batch->count ? (double)most / (double)batch->count : 1;
}

static struct work steering_work(const struct model *model, size_t index)
{
    const struct recorded_batch *batch = &model->recording->batches.items[index];
    struct work work = work_of_batch(model->options->memory, index, PHASE_STEER, batch->steer);
    work.processor += model->options->placing * (double)batch->count;
    return work;
}

/* The part of producing a batch that runs beside that of others. */
static bool try_preparing(struct model *model, struct thread *thread)
{
    if (model->begun == model->recording->batches.count ||
        !may_read_block(model->crew, model->options->ring_size, model->begun - model->published,
                        model->published - model->retired))
        return false;
    thread->preparing = model->begun;
    const struct recorded_batch *batch = &model->recording->batches.items[model->begun++];
    struct work work =
        work_of_batch(model->options->memory, thread->preparing, PHASE_CLASSIFY, batch->classify);
    work = work_plus(work, steering_work(model, thread->preparing),
                     1 - busiest_shard_share(model, batch));
    return begin(model, thread, PREPARING, work, 0);
}

static bool outlasts_batch(const struct recording *recording, const struct recorded_item *item,
                           const struct recorded_batch *batch)
{
    const struct recorded_flow *flow = &recording->flows.items[item->flow];
    return item->flow != NO_FLOW && !(item->marks & ITEM_NO_PACKET) &&
           (flow->first < batch->first || flow->last >= batch->first + batch->count);
}

/* The serial part. */
static bool try_producing(struct model *model, struct thread *thread)
{
    const struct model_options *options = model->options;
    if (model->producing || !slot_of(model, model->published)->prepared)
        return false;
    slot_of(model, model->published)->prepared = false;
    model->producing = true;
    model->view.batch = model->published;
    model->view.retired = model->retired;
    for (unsigned i = 0; i < options->threads; i++) {
        model->view.finished[i] = model->threads[i].finished;
        model->view.loads[i] = model->threads[i].load;
        model->shares[i] = (struct queued_share){
            .batch = model->published, .first = END_OF_SHARE, .producer = (uint8_t)thread->index};
    }
    sched_begin_batch(&model->view, thread->index);
    sched_begin_vote(&model->view, model->dominant);
    const struct recorded_batch *batch = &model->recording->batches.items[model->published];
    struct slot *slot = slot_of(model, model->published);
    double lines = 0;
    for (uint32_t at = 0; at < batch->count; at++) {
        const struct recorded_item *item = &model->recording->items.items[batch->first + at];
        struct placement placement = place(model, batch->first + at, &slot->items[at].moved);
        struct flow_state *flow = &model->flows[item->flow];
        lines += item->flow != NO_FLOW && flow->producer != thread->index ? LINES_OF_STEERING : 0;
        flow->producer = (uint8_t)thread->index;
        slot->items[at].placement = placement;
        slot->items[at].next = END_OF_SHARE;
        struct queued_share *share = &model->shares[placement.worker];
        *(share->first == END_OF_SHARE ? &share->first : &slot->items[share->last].next) = at;
        share->last = at;
        share->weight += item->weight;
        share->lasting |= outlasts_batch(model->recording, item, batch);
    }
    slot->handover = model->view.handover;
    model->dominant = sched_end_vote(&model->view, model->view.placed);
    double share = busiest_shard_share(model, batch);
    struct work serial = {.processor = batch->read + batch->sequence};
    /* It also reads each other worker's progress, and writes to its queue. */
    return begin(model, thread, PRODUCING,
                 work_plus(serial, steering_work(model, model->published), share),
                 (lines * share + 2 * (model->thread_count - 1)) * options->machine.line_streamed);
}

static void finish_producing(struct model *model)
{
    struct slot *slot = slot_of(model, model->published++);
    for (unsigned i = 0; i < model->options->threads; i++) {
        struct thread *worker = &model->threads[i];
        if (model->shares[i].first == END_OF_SHARE)
            continue;
        worker->queue[worker->tail++ % MOST_BATCHES] = model->shares[i];
        worker->load += model->shares[i].weight;
        slot->unfinished++;
    }
    model->producing = false;
}

static struct parcel *open_parcel(struct model *model, struct thread *thread,
                                  struct flow_state *flow, uint32_t batch)
{
    if (flow->open)
        return flow->newest;
    struct parcel *parcel = must_allocate(1, sizeof *parcel);
    *parcel = (struct parcel){.flow = flow, .batch = batch, .tracker = thread->index};
    *(flow->oldest ? &flow->newest->next_in_flow : &flow->oldest) = parcel;
    flow->newest = parcel;
    flow->open = true;
    line_push(&thread->open, parcel);
    slot_of(model, batch)->unfinished++;
    return parcel;
}

static void close_parcels(struct thread *thread, bool all)
{
    for (size_t left = thread->open.count; left; left--) {
        struct parcel *parcel = line_pop(&thread->open);
        parcel->flow->open = !all && parcel->weight < FULL_WEIGHT;
        line_push(parcel->flow->open ? &thread->open : &thread->to_send, parcel);
    }
}

/*
 * Tracks until a parcel is full or the share ends. False if it has to wait.
 *
 * A large ring lets a replay work on flows side by side that came one after another. A sensor that
 * keeps up with a link cannot, so no more lasting flows are tracked at once than were ever open.
 */
static bool try_tracking(struct model *model, struct thread *thread)
{
    const struct model_options *options = model->options;
    const struct queued_share *share = &thread->queue[thread->head % MOST_BATCHES];
    const struct slot *slot = slot_of(model, share->batch);
    size_t first = model->recording->batches.items[share->batch].first;
    struct work own = {0};
    double streamed = 0, fetched = 0;
    bool far = share->producer != thread->index, full = false;
    const struct handover *handover = &slot->handover;
    if (!handover_allows(handover, thread->index, model->threads[handover->from].finished))
        return false;
    if (share->lasting && model->lasting_trackers == model->recording->most_at_once)
        return false;
    model->lasting_trackers += share->lasting;
    if (!thread->in_share) {
        thread->in_share = true;
        thread->at = share->first;
        fetched += far ? LINES_OF_A_HANDOVER : 0;
    }
    for (; thread->at != END_OF_SHARE && !full; thread->at = slot->items[thread->at].next) {
        size_t index = first + thread->at;
        const struct recorded_item *item = &model->recording->items.items[index];
        struct flow_state *flow = &model->flows[item->flow];
        struct work inspect = work_of_inspecting(options, index, item);
        struct work commit = work_of_item(options->memory, index, PHASE_COMMIT, item->commit);
        bool leaves = item->jobs && (flow->oldest || slot->items[thread->at].placement.spread);
        if (leaves && item->flow != NO_FLOW) {
            struct parcel *parcel = open_parcel(model, thread, flow, share->batch);
            parcel->weight += item->bytes + (size_t)WEIGHT_OF_A_JOB * item->jobs;
            parcel->relayed = slot->items[thread->at].placement.relayed;
            parcel->inspect = work_plus(parcel->inspect, inspect, 1);
            parcel->commit = work_plus(parcel->commit, commit, 1);
            full = parcel->weight >= FULL_WEIGHT;
        } else {
            own = work_plus(own, work_plus(inspect, commit, 1), 1);
        }
        own = work_plus(own, work_of_item(options->memory, index, PHASE_TRACK, item->track), 1);
        streamed += far ? LINES_OF_AN_ITEM : 0;
        streamed += slot->items[thread->at].moved ? LINES_OF_A_MOVE : 0;
        fetched += slot->items[thread->at].moved && item->bytes ? LINES_OF_A_LOOK_BACK : 0;
    }
    close_parcels(thread, thread->at == END_OF_SHARE);
    return begin(model, thread, TRACKING, own,
                 streamed * options->machine.line_streamed +
                     fetched * options->machine.line_fetched);
}

static void finish_share(struct model *model, struct thread *thread)
{
    const struct queued_share *share = &thread->queue[thread->head++ % MOST_BATCHES];
    thread->in_share = false;
    thread->kept_weight = share->weight;

    thread->finished = share->batch + 1;
    slot_of(model, share->batch)->unfinished--;
}

static bool begin_inspecting(struct model *model, struct thread *thread, struct parcel *parcel)
{
    double crossing = LINES_OF_A_HANDOVER * model->options->machine.line_fetched +
                      (double)parcel->weight / CACHE_LINE * model->options->machine.line_streamed;
    thread->parcel = parcel;
    return begin(model, thread, INSPECTING, parcel->inspect,
                 parcel->tracker == thread->index ? 0 : crossing);
}

static bool try_waiting_parcel(struct model *model, struct thread *thread)
{
    return model->waiting.count && begin_inspecting(model, thread, line_pop(&model->waiting));
}

/* Whoever completes the head of a reorder buffer commits the finished run. */
static void finish_parcel_step(struct model *model, struct thread *thread, enum activity step)
{
    struct parcel *parcel = thread->parcel;
    struct flow_state *flow = parcel->flow;
    parcel->inspected = true;
    if (step == COMMITTING) {
        flow->oldest = parcel->next_in_flow;
        flow->committing = false;
        slot_of(model, parcel->batch)->unfinished--;
        free(parcel);
    }
    if (flow->committing || !flow->oldest || !flow->oldest->inspected)
        return;
    flow->committing = true;
    thread->parcel = flow->oldest;
    begin(model, thread, COMMITTING, flow->oldest->commit, 0);
}

static bool try_reporting(struct model *model, struct thread *thread)
{
    if (model->reporting || model->retired == model->published ||
        slot_of(model, model->retired)->unfinished)
        return false;
    model->reporting = true;
    struct work work = {.processor = model->recording->batches.items[model->retired].outputs};
    /* It looks at each other worker's list of events. */
    return begin(model, thread, REPORTING, work,
                 (model->thread_count - 1) * model->options->machine.line_streamed);
}

static bool choose_activity(struct model *model, struct thread *thread)
{
    const struct model_options *options = model->options;
    while (thread->to_send.count) {
        struct parcel *parcel = line_pop(&thread->to_send);
        if (!parcel->relayed && tracker_inspects_parcel(model->crew, model->waiting.count))
            return begin_inspecting(model, thread, parcel);
        line_push(parcel->relayed ? &thread->kept : &model->waiting, parcel);
    }
    if (thread->in_share && thread->at == END_OF_SHARE)
        finish_share(model, thread);
    if (!thread->in_share && thread->kept.count)
        return begin_inspecting(model, thread, line_pop(&thread->kept));
    thread->load -= thread->kept_weight;
    thread->kept_weight = 0;
    if (try_reporting(model, thread))
        return true;
    uint32_t queued = thread->tail - thread->head;
    bool hungry = is_short_of_work(model->crew, thread->index, queued, model->view.relayed);
    if (thread->index == options->threads)
        return try_producing(model, thread) || try_preparing(model, thread);
    if (!thread->in_share && may_produce(model->crew, thread->index) &&
        (try_producing(model, thread) ||
         (hungry && !model->waiting.count && try_preparing(model, thread))))
        return true;
    return (queued && try_tracking(model, thread)) || try_waiting_parcel(model, thread);
}

static void finish_activity(struct model *model, struct thread *thread)
{
    enum activity activity = thread->activity;
    double time = thread->until - thread->since;
    model->outcome.producing += activity == PRODUCING ? time : 0;
    model->outcome.reporting += activity == REPORTING ? time : 0;
    model->outcome.working += thread->index < model->options->threads ? time : 0;
    model->outcome.busy += time;
    model->customers[thread->index] = (struct customer){0};
    model->now = thread->until;
    model->busy--;
    thread->activity = IDLE;
    if (activity == PREPARING) {
        slot_of(model, thread->preparing)->prepared = true;
    } else if (activity == PRODUCING) {
        finish_producing(model);
    } else if (activity == TRACKING) {
        model->lasting_trackers -= thread->queue[thread->head % MOST_BATCHES].lasting;
    } else if (activity == INSPECTING || activity == COMMITTING) {
        finish_parcel_step(model, thread, activity);
    } else if (activity == REPORTING) {
        model->retired++;
        model->reporting = false;
    }
}

/* The threads at the memory have changed, so what is left of each activity goes at a new pace. */
static void share_memory(struct model *model)
{
    double before[MAX_WORKERS + 1] = {0};
    for (unsigned i = 0; i < model->thread_count; i++)
        before[i] = model->customers[i].time;
    memory_queue(model->customers, model->thread_count);
    for (unsigned i = 0; i < model->thread_count; i++)
        if (before[i] > 0)
            model->threads[i].until = model->now + (model->threads[i].until - model->now) *
                                                       model->customers[i].time / before[i];
}

/* Gives work to the idle threads, `first` before the others. Returns the one that is done next. */
static struct thread *dispatch(struct model *model, unsigned first)
{
    for (unsigned i = 0; i < model->thread_count; i++) {
        struct thread *thread = &model->threads[(first + i) % model->thread_count];
        if (thread->activity == IDLE)
            choose_activity(model, thread);
    }
    if (model->options->memory && model->options->memory->shared_byte > 0)
        share_memory(model);
    struct thread *soonest = NULL;
    for (unsigned i = 0; i < model->thread_count; i++) {
        struct thread *thread = &model->threads[(first + i) % model->thread_count];
        if (thread->activity != IDLE && (!soonest || thread->until < soonest->until))
            soonest = thread;
    }
    return soonest;
}

struct model_outcome model_play(const struct recording *recording,
                                const struct model_options *options)
{
    INVARIANT(options->ring_size > 0 && options->ring_size <= MOST_BATCHES);
    struct model *model = must_allocate(1, sizeof *model);
    model->recording = recording;
    model->options = options;
    model->thread_count = options->threads + options->dedicated_producer;
    model->threads = must_allocate(model->thread_count, sizeof *model->threads);
    model->flows = must_allocate(recording->flows.count, sizeof *model->flows);
    model->crew = (struct crew){options->threads, options->dedicated_producer};
    size_t largest = recording_largest_batch(recording);
    struct placed_item *placed = must_allocate(options->ring_size * largest + 1, sizeof *placed);
    for (uint32_t i = 0; i < options->ring_size; i++)
        model->ring[i].items = placed + i * largest;
    model->view.workers = options->threads;
    model->view.reassign_threshold = options->reassign_threshold;
    for (unsigned i = 0; i < model->thread_count; i++)
        model->threads[i].index = i;
    for (struct thread *thread = dispatch(model, 0); thread;
         thread = dispatch(model, thread->index))
        finish_activity(model, thread);
    INVARIANT(model->retired == recording->batches.count);
    struct model_outcome outcome = model->outcome;
    outcome.time = model->now;
    free(placed);
    free(model->threads);
    free(model->flows);
    free(model);
    return outcome;
}

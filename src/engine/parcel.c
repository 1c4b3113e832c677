/*
 * Spreading a flow. Its tracker packs jobs into parcels, which any worker inspects. They go through
 * the flow's reorder buffer, so they are committed in order. Under a matcher that scans on a
 * device, large packets of any flow go this way.
 */
#include <stdlib.h>

#include "parts.h"

enum {
    MOST_COPIED = 1 << 20, /* one packet can inflate to any size, and copies must not */
    /* Larger parcels are freed, not kept spare, or in time all spare ones would be huge. */
    MOST_SPARE_JOBS = 512,
    MOST_SPARE_COPIED = 128 << 10,
};

/* A parcel goes back to the worker that made it, in whose cache it is. */
static struct parcel *take_spare(struct worker *worker)
{
    struct spare_parcels *spare = &worker->spare;
    pthread_mutex_lock(&spare->lock);
    struct parcel *parcel = spare->first;
    if (parcel) {
        spare->first = parcel->next;
        spare->count--;
    }
    pthread_mutex_unlock(&spare->lock);
    if (!parcel) {
        parcel = must_allocate(1, sizeof *parcel);
        parcel->home = spare;
    }
    return parcel;
}

static void parcel_free(struct parcel *parcel)
{
    free(parcel->jobs.items);
    free(parcel->pages.items);
    free(parcel->findings.items);
    search_free(&parcel->search);
    arena_free(&parcel->copies);
    free(parcel);
}

static void commit_jobs(struct worker *worker, struct parcel *parcel)
{
    const struct finding *findings = parcel->findings.items;
    size_t left = parcel->findings.count;
    for (size_t index = 0; index < parcel->jobs.count; index++) {
        size_t count = 0;
        while (count < left && findings[count].job == index)
            count++;
        jobs_commit(worker, parcel->batch, parcel->flow, &parcel->jobs.items[index], findings,
                    count);
        findings = count ? findings + count : findings;
        left -= count;
    }
    while (parcel->pages.count)
        stream_page_release(parcel->pages.items[--parcel->pages.count], &worker->pool);
    arena_reset(&parcel->copies);
    device_hold_release(&parcel->pinned);
    parcel->jobs.count = parcel->weight = parcel->copied = 0;
}

static void inspect_jobs(struct worker *worker, struct parcel *parcel)
{
    detect_inspect_digested(parcel->batch->detector, worker->inspector, parcel->batch->digests,
                            parcel->jobs.items, parcel->jobs.count, &parcel->findings);
}

static void commit_parcel(struct reorder_slot *slot, void *context)
{
    struct worker *worker = context;
    struct engine *engine = worker->engine;
    struct parcel *parcel = (struct parcel *)slot;
    uint64_t batch = parcel->batch->number;
    bool keep = parcel->jobs.capacity <= MOST_SPARE_JOBS && parcel->copied <= MOST_SPARE_COPIED;
    commit_jobs(worker, parcel);
    event_list_charge(parcel->batch->events[worker->index]);
    struct spare_parcels *spare = parcel->home;
    pthread_mutex_lock(&spare->lock);
    keep &= spare->count < engine->most_spare_parcels;
    if (keep) {
        parcel->next = spare->first;
        spare->first = parcel;
        spare->count++;
    }
    pthread_mutex_unlock(&spare->lock);
    if (!keep)
        parcel_free(parcel);
    batch_finish_work(engine, batch);
}

void parcel_complete(struct worker *worker, struct parcel *parcel)
{
    worker_dawdle(worker);
    if (reorder_complete(parcel->flow->reorder, &parcel->slot, commit_parcel, worker))
        counter_bump(&worker->counters, COUNTER_PARCELS_WAITED);
}

/* With `here`, this worker has to be the one that commits it. */
static void run_parcel(struct worker *worker, struct parcel *parcel, bool here)
{
    if (worker->device_queue && !here && device_queues_take(worker, parcel))
        return;
    inspect_jobs(worker, parcel);
    parcel_complete(worker, parcel);
}

/* Bytes that a device may scan go straight to where it takes them from. `wanted` of them count. */
static struct slice copy_bytes(const struct worker *worker, struct parcel *parcel,
                               struct slice bytes, size_t wanted)
{
    struct slice copy = {0};
    if (UNLIKELY(worker->device_queue) && bytes.length <= 2 * wanted)
        copy = device_queue_keep(worker->device_queue, &parcel->pinned, bytes);
    return copy.length ? copy : arena_slice(&parcel->copies, bytes);
}

static const struct message *copy_message(const struct worker *worker, struct parcel *parcel,
                                          const struct message *message)
{
    struct message *copy = arena_copy(&parcel->copies, message, sizeof *message);
    struct field *fields =
        arena_copy(&parcel->copies, message->fields, message->count * sizeof *fields);
    for (uint32_t i = 0; i < message->count; i++) {
        struct slice value = fields[i].value;
        /* A body comes as two buffers with the same bytes. */
        const struct field *before = i ? &message->fields[i - 1] : NULL;
        bool again =
            before && before->value.data == value.data && before->value.length == value.length;
        struct slice whole = field_widened(message, fields[i]).value;
        fields[i].value = again ? fields[i - 1].value
                                : slice_from(copy_bytes(worker, parcel, whole, value.length),
                                             whole.length - value.length);
        parcel->copied += again ? 0 : whole.length;
        parcel->weight += again ? 0 : value.length;
    }
    copy->fields = fields;
    return copy;
}

static void open_parcel(struct worker *worker, struct flow_commit *flow)
{
    if (!flow->reorder) {
        flow->reorder = reorder_new();
        counter_bump(&worker->counters, COUNTER_FLOWS_SPREAD);
    }
    flow->open = take_spare(worker);
    flow->open->batch = worker->batch;
    flow->open->flow = flow;
    flow->open->relayed = worker->relayed;
    *ARRAY_PUSH(&worker->open_flows) = flow;
}

void parcel_add(struct worker *worker, struct flow_commit *flow, const struct job *job)
{
    if (!flow->open)
        open_parcel(worker, flow);
    struct parcel *parcel = flow->open;
    if (UNLIKELY(parcel->copied > MOST_COPIED)) {
        /* An item's events must all be in one worker's list, so the rest is committed here too. */
        while (!reorder_idle(flow->reorder))
            worker_help(worker);
        inspect_jobs(worker, parcel);
        commit_jobs(worker, parcel);
        parcel->stays = true;
    }
    struct job *copy = ARRAY_PUSH(&parcel->jobs);
    *copy = *job;
    copy->sighting.totals =
        arena_copy(&parcel->copies, job->sighting.totals, sizeof(struct flow_totals));
    if (job->sighting.message)
        copy->sighting.message = copy_message(worker, parcel, job->sighting.message);
    struct stream_page *page = job->window.page;
    if (page && !(parcel->pages.count && parcel->pages.items[parcel->pages.count - 1] == page)) {
        stream_page_hold(page);
        *ARRAY_PUSH(&parcel->pages) = page;
    }
    parcel->weight +=
        WEIGHT_OF_A_JOB + MAX_OF(job->payload.length, job->window.bytes.length - job->window.fresh);
    worker->parcel_is_full |= parcel->weight >= FULL_WEIGHT || parcel->stays;
}

static void send_parcel(struct worker *worker, struct flow_commit *flow)
{
    struct engine *engine = worker->engine;
    struct parcel *parcel = flow->open;
    bool stays = parcel->stays;
    flow->open = NULL;
    parcel->stays = false;
    parcel->slot.last = parcel->jobs.items[parcel->jobs.count - 1].flags & JOB_FLOW_END;
    batch_add_work(engine, parcel->batch->number);
    size_t out = reorder_append(flow->reorder, &parcel->slot);
    counter_bump(&worker->counters, COUNTER_PARCELS);
    if (out > atomic_load_explicit(&worker->reorder_peak, memory_order_relaxed))
        atomic_store_explicit(&worker->reorder_peak, out, memory_order_relaxed);
    if (parcel->relayed && !stays) {
        *ARRAY_PUSH(&worker->kept) = parcel;
        return;
    }
    unsigned waiting = atomic_load_explicit(&engine->waiting_parcels, memory_order_relaxed);
    if (stays || parcel->pinned.batch || tracker_inspects_parcel(engine->crew, waiting)) {
        run_parcel(worker, parcel, stays);
        return;
    }
    parcel->next = NULL;
    pthread_mutex_lock(&engine->parcels_lock);
    *(engine->first_waiting ? &engine->last_waiting->next : &engine->first_waiting) = parcel;
    engine->last_waiting = parcel;
    atomic_fetch_add_explicit(&engine->waiting_parcels, 1, memory_order_seq_cst);
    pthread_mutex_unlock(&engine->parcels_lock);
    engine_wake_one(engine);
}

void parcels_send(struct worker *worker, bool all)
{
    size_t kept = 0;
    for (size_t i = 0; i < worker->open_flows.count; i++) {
        struct flow_commit *flow = worker->open_flows.items[i];
        if (all || flow->open->weight >= FULL_WEIGHT || flow->open->stays)
            send_parcel(worker, flow);
        else
            worker->open_flows.items[kept++] = flow;
    }
    worker->open_flows.count = kept;
    worker->parcel_is_full = false;
}

bool parcels_run_kept(struct worker *worker)
{
    size_t count = worker->kept.count;
    for (size_t i = 0; i < count; i++)
        run_parcel(worker, worker->kept.items[i], false);
    worker->kept.count = 0;
    return count > 0;
}

bool parcels_run_one(struct worker *worker)
{
    struct engine *engine = worker->engine;
    if (!atomic_load_explicit(&engine->waiting_parcels, memory_order_seq_cst))
        return false;
    pthread_mutex_lock(&engine->parcels_lock);
    struct parcel *parcel = engine->first_waiting;
    if (parcel) {
        engine->first_waiting = parcel->next;
        atomic_fetch_sub_explicit(&engine->waiting_parcels, 1, memory_order_seq_cst);
    }
    pthread_mutex_unlock(&engine->parcels_lock);
    if (parcel)
        run_parcel(worker, parcel, false);
    return parcel != NULL;
}

void parcels_free(struct engine *engine)
{
    for (unsigned i = 0; i < engine->thread_count; i++) {
        struct spare_parcels *spare = &engine->workers[i].spare;
        while (spare->first) {
            struct parcel *parcel = spare->first;
            spare->first = parcel->next;
            parcel_free(parcel);
        }
    }
}

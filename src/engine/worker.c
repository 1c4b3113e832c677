/* A thread's loop: track its queue, inspect parcels, produce when short of work, or sleep. */
#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "notes.h"
#include "sounder/clock.h"

/* How many items ahead of the current one each level of a flow's state is prefetched. */
enum { PREFETCH_FLOW = 12, PREFETCH_SESSION = 6, PREFETCH_PAGE = 2 };

void worker_wake(struct worker *worker)
{
    if (atomic_load_explicit(&worker->asleep, memory_order_seq_cst) &&
        atomic_exchange_explicit(&worker->asleep, false, memory_order_seq_cst))
        sem_post(&worker->alarm);
}

void engine_wake_one(struct engine *engine)
{
    for (unsigned i = 0; atomic_load_explicit(&engine->sleepers, memory_order_seq_cst) &&
                         i < engine->options.threads;
         i++) {
        if (atomic_load_explicit(&engine->workers[i].asleep, memory_order_seq_cst) &&
            atomic_exchange_explicit(&engine->workers[i].asleep, false, memory_order_seq_cst)) {
            sem_post(&engine->workers[i].alarm);
            return;
        }
    }
}

void engine_wake_all(struct engine *engine)
{
    for (unsigned i = 0; i < engine->thread_count; i++)
        worker_wake(&engine->workers[i]);
}

void worker_dawdle(struct worker *worker)
{
    uint64_t longest = worker->engine->delay_microseconds;
    if (LIKELY(!longest))
        return;
    worker->random += 0x9e3779b97f4a7c15U;
    uint64_t random = hash_mix(worker->random, 0xd1b54a32d192ed03U);
    if (random & 1)
        clock_sleep((random >> 1) % longest * 1000);
}

void worker_help(struct worker *worker)
{
    if (!parcels_run_kept(worker) && !parcels_run_one(worker) && !device_queues_await(worker))
        sched_yield();
}

/* An item's place among those of all batches. */
static uint64_t place_of(uint64_t batch, uint32_t order)
{
    return batch << 24 | order;
}

/* Whether `other` has tracked all that precedes this place. */
static bool has_passed(const struct worker *other, uint64_t place)
{
    return atomic_load_explicit(&other->queue_head, memory_order_seq_cst) ==
               atomic_load_explicit(&other->queue_tail, memory_order_seq_cst) ||
           atomic_load_explicit(&other->waits_at, memory_order_seq_cst) >= place;
}

/* The earliest waiter always finds the others past it, so this cannot deadlock. */
static void wait_for_earlier_items(struct worker *worker, uint32_t order)
{
    struct engine *engine = worker->engine;
    uint64_t batch = worker->batch->number, place = place_of(batch, order);
    if (worker->courier) /* those who wait for this worker need its packets sent, too */
        courier_flush(worker->courier);
    atomic_store_explicit(&worker->waits_at, place, memory_order_seq_cst);
    while (atomic_load_explicit(&engine->published, memory_order_seq_cst) == batch)
        sched_yield(); /* the other shares are still being queued */
    for (unsigned i = 0; i < engine->options.threads; i++)
        while (!has_passed(&engine->workers[i], place))
            worker_help(worker);
}

static inline const struct digest *digest_at(const struct digests *digests, const struct item *item)
{
    return &digests->by_frame[MIN_OF(item->frame, digests->block->count - 1)];
}

/* Whether the device has scanned the item's payload, and no parser will read it. */
static inline bool is_spared(const struct digests *digests, const struct item *item)
{
    return digest_at(digests, item)->flags & DIGEST_SCANNED && !tracker_parses(item);
}

/* The tracker takes a plain segment's header from its digest, and probes every datagram. */
static inline void prefetch_digested(const struct digest *digest, const struct packet *packet)
{
    if (!(digest->flags & DIGEST_PLAIN))
        __builtin_prefetch(packet->frame + packet->transport);
    else if (!(digest->flags & DIGEST_TCP))
        __builtin_prefetch(packet->frame + packet->payload);
}

static inline void prefetch_ahead(const struct digests *digests, const struct item *items,
                                  const uint32_t *orders, uint32_t count, uint32_t at)
{
    if (at + PREFETCH_FLOW + 4 < count)
        __builtin_prefetch(&items[orders[at + PREFETCH_FLOW + 4]]);
    if (at + PREFETCH_FLOW < count) {
        const struct item *item = &items[orders[at + PREFETCH_FLOW]];
        if (item->flow)
            __builtin_prefetch(&item->flow->track, 1);
        if (UNLIKELY(digests) && item->packet.frame)
            prefetch_digested(digest_at(digests, item), &item->packet);
        else if (item->packet.frame)
            __builtin_prefetch(item->packet.frame + item->packet.transport);
    }
    if (at + PREFETCH_SESSION < count) {
        const struct item *sooner = &items[orders[at + PREFETCH_PAGE]];
        if (sooner->flow != items[orders[at]].flow)
            tracker_prefetch(&items[orders[at + PREFETCH_SESSION]], sooner);
        /* With digests, nobody has read the payload since the device did. */
        const struct item *next =
            UNLIKELY(digests) ? &items[orders[at + PREFETCH_SESSION]] : sooner;
        if (LIKELY(!digests) || !is_spared(digests, next) || digest_at(digests, next)->found_count)
            tracker_prefetch_payload(next);
    }
}

static void track_share(struct worker *worker, struct batch *batch)
{
    const struct outputs_needs *wanted = &worker->engine->outputs_needs;
    const struct track_needs needs = {detector_buffers(batch->detector),
                                      &wanted->buffers,
                                      detector_long_matches(batch->detector),
                                      detector_apps(batch->detector),
                                      wanted->logged,
                                      wanted->files,
                                      detector_home_net(batch->detector),
                                      batch->shed_after,
                                      detector_needs_audit(batch->detector),
                                      wanted->flows || worker->engine->options.observer,
                                      outputs_storage(wanted, detector_storage(batch->detector)),
                                      batch->digests};
    const struct share *share = &batch->steered->shares[worker->index];
    const uint32_t *orders = batch->steered->orders + share->first, count = share->count;
    const struct item *items = batch->steered->items;
    const struct digests *digests = batch->digests;
    struct engine_observer *observer = worker->engine->options.observer;
    bool live = worker->engine->options.capture->source->live;
    size_t least_for_device =
        worker->device_queue ? devices_least_length(worker->engine->devices) : SIZE_MAX;
    uint64_t packets = 0;
    observe_stage(worker->engine, STAGE_TRACK);
    tracker_set_needs(worker->tracker, &needs);
    worker->batch = batch;
    worker->sink.take = digests ? jobs_take_digested : jobs_take;
    for (uint32_t at = 0; at < count; at++) {
        uint32_t order = orders[at];
        const struct item *item = &items[order];
        prefetch_ahead(digests, items, orders, count, at);
        if (UNLIKELY(item->marks & (ITEM_WAITS | ITEM_HANDED))) {
            if (item->marks & ITEM_WAITS)
                wait_for_earlier_items(worker, order);
            if (item->marks & ITEM_HANDED && worker_hand_over(worker, item, order))
                continue;
        }
        if (UNLIKELY(observer) && observer->item)
            observer->item(observer, item);
        worker->spread =
            (item->marks & ITEM_SPREAD) | (item->packet.frame_length > least_for_device);
        if (UNLIKELY(digests) && worker->spread)
            worker->spread = !is_spared(digests, item);
        worker->relayed = item->marks & ITEM_RELAYED;
        packets += !(item->marks & ITEM_NO_PACKET);
        tracker_run(worker->tracker, item, order, batch->steered->first_frame + item->frame);
        if (UNLIKELY(batch->notes))
            batch->notes[order] = notes_of_item(worker, item);
        worker->hot.unsampled += item->packet.frame_length;
        if (live && worker->hot.unsampled >= HOT_SAMPLE_BYTES)
            hot_flows_note(worker, item);
        if (UNLIKELY(worker->parcel_is_full))
            parcels_send(worker, false);
    }
    if (digests)
        tracker_fill_streams(worker->tracker);
    parcels_send(worker, true);
    if (worker->courier)
        courier_flush(worker->courier);
    statistic_add(&worker->packets, packets);
}

static bool events_are_at_cap(const struct engine *engine)
{
    return budget_exceeds(&engine->events, 8);
}

/*
 * The next batch in the queue, unless its relayed flow is still with another tracker, or there is
 * no room for its events. The oldest batch waits for neither, and retiring it makes room.
 */
static struct batch *ready_batch(struct worker *worker)
{
    if (!worker_queued_shares(worker))
        return NULL;
    struct batch *batch =
        worker->queue[atomic_load_explicit(&worker->queue_head, memory_order_seq_cst) &
                      worker->engine->ring_mask];
    const struct handover *handover = &batch->view.handover;
    uint64_t place = place_of(batch->number, 0);
    if (atomic_load_explicit(&worker->waits_at, memory_order_seq_cst) != place)
        atomic_store_explicit(&worker->waits_at, place, memory_order_seq_cst);
    if (UNLIKELY(events_are_at_cap(worker->engine)) &&
        batch->number != atomic_load_explicit(&worker->engine->retired, memory_order_seq_cst))
        return NULL;
    if (LIKELY(!handover->needed))
        return batch;
    uint64_t finished = atomic_load_explicit(
        &worker->engine->workers[handover->from].finished_batch, memory_order_seq_cst);
    return handover_allows(handover, worker->index, finished) ? batch : NULL;
}

void engine_wake_queued(struct engine *engine)
{
    for (unsigned i = 0; atomic_load_explicit(&engine->sleepers, memory_order_seq_cst) &&
                         i < engine->options.threads;
         i++)
        if (worker_queued_shares(&engine->workers[i]))
            worker_wake(&engine->workers[i]);
}

static bool run_share(struct worker *worker)
{
    struct batch *batch = ready_batch(worker);
    if (!batch)
        return false;
    worker_dawdle(worker);
    track_share(worker, batch);
    atomic_store_explicit(&worker->finished_batch, batch->number + 1, memory_order_seq_cst);
    atomic_fetch_add_explicit(&worker->queue_head, 1, memory_order_seq_cst);
    engine_wake_queued(worker->engine);
    parcels_run_kept(worker);
    event_list_charge(batch->events[worker->index]);
    atomic_fetch_add_explicit(&worker->finished_weight,
                              batch->steered->shares[worker->index].weight, memory_order_release);
    batch_finish_work(worker->engine, batch->number);
    return true;
}

static bool is_producer_only(const struct worker *worker)
{
    return worker->index == worker->engine->options.threads;
}

static bool all_is_done(const struct engine *engine)
{
    return atomic_load_explicit(&engine->produced_all, memory_order_seq_cst) &&
           atomic_load_explicit(&engine->retired, memory_order_seq_cst) ==
               atomic_load_explicit(&engine->published, memory_order_seq_cst);
}

static bool needs_work(const struct worker *worker)
{
    const struct engine *engine = worker->engine;
    return is_short_of_work(engine->crew, worker->index, worker_queued_shares(worker),
                            atomic_load_explicit(&engine->relaying, memory_order_relaxed));
}

static bool parcels_wait_for(const struct worker *worker)
{
    return !is_producer_only(worker) &&
           atomic_load_explicit(&worker->engine->waiting_parcels, memory_order_seq_cst);
}

static bool has_work(struct worker *worker)
{
    const struct engine *engine = worker->engine;
    bool hungry = needs_work(worker);
    return ready_batch(worker) || parcels_wait_for(worker) ||
           (may_produce(engine->crew, worker->index) && intake_can_resume(engine, hungry)) ||
           (hungry && producer_is_wanted(engine)) || all_is_done(engine);
}

/* A parked batch holds up all later ones, so it comes first. */
static bool work_once(struct worker *worker)
{
    if (worker->device_queue)
        device_queues_poll(worker);
    bool hungry = needs_work(worker) && !parcels_wait_for(worker);
    if ((may_produce(worker->engine->crew, worker->index) && intake_resume(worker, hungry)) ||
        (hungry && producer_try(worker, false)))
        return true;
    return !is_producer_only(worker) &&
           (run_share(worker) || parcels_run_one(worker) || device_queues_await(worker));
}

static void wait_for_work(struct worker *worker)
{
    struct engine *engine = worker->engine;
    for (unsigned spin = 0; spin < engine->spins; spin++) {
        if (has_work(worker))
            return;
        spin_once();
    }
    /* Whoever makes work stores it and then looks at `asleep`, so one of the two sees the other. */
    atomic_fetch_add_explicit(&engine->sleepers, 1, memory_order_seq_cst);
    atomic_store_explicit(&worker->asleep, true, memory_order_seq_cst);
    if (!has_work(worker) ||
        !atomic_exchange_explicit(&worker->asleep, false, memory_order_seq_cst))
        while (sem_wait(&worker->alarm) && errno == EINTR)
            continue;
    atomic_fetch_sub_explicit(&engine->sleepers, 1, memory_order_seq_cst);
}

void *worker_run(void *argument)
{
    struct worker *worker = argument;
    struct engine *engine = worker->engine;
    while (!all_is_done(engine)) {
        for (uint64_t since = clock_steady(); work_once(worker);) {
            uint64_t now = clock_steady();
            statistic_add(&worker->busy_nanoseconds, now - since);
            since = now;
        }
        if (!needs_work(worker) || !producer_try(worker, true))
            wait_for_work(worker);
    }
    engine_wake_all(engine);
    statistic_add(&worker->cpu_nanoseconds, clock_read(CLOCK_THREAD_CPUTIME_ID));
    if (atomic_fetch_sub_explicit(&engine->running, 1, memory_order_acq_rel) == 1) {
        atomic_store_explicit(&engine->end_time, clock_steady(), memory_order_seq_cst);
        sem_post(&engine->finished);
        if (engine->options.end_event)
            eventfd_write(*engine->options.end_event, 1);
    }
    return NULL;
}

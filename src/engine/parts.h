/*
 * The inside of an engine. Each field says who writes it.
 *
 * Whatever decides if a thread has work is sequentially consistent. A thread that makes work stores
 * it and then looks for sleepers, and one that falls asleep says so and then looks for work. Weaker
 * orders would let both miss each other. These operations run once a batch, never once a packet.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "sounder/engine.h"
#include "sounder/offload.h"
#include "sounder/reorder.h"
#include "sounder/search.h"
#include "sounder/track.h"

struct batch {
    struct item_batch *steered;
    uint64_t number; /* its block's until it is sequenced, and then its own */
    unsigned gate;   /* the next that it has to pass */
    bool ends_input;
    atomic_bool has_late_packets;
    const struct detector *detector;
    struct capture_block *block; /* to release once it retires, or NULL */
    struct digests *digests;    /* of the block, or NULL; once published, only if of the detector */
    struct event_list **events; /* by worker */
    struct arena *late_packets; /* by worker: of earlier batches, and tracked in this one */
    uint64_t shed_after;        /* see track_needs */
    struct packet_note *notes;  /* by item, if the outputs need them */
    size_t note_capacity;
    struct batch *next_spare;
    struct sched_view view;
};

/* The steps that take batches one at a time, in order. The last gate follows the shards'. */
enum { GATE_SETTLE, GATE_SEQUENCE, GATE_SHARDS, MOST_GATES = GATE_SHARDS + MAX_SHARDS + 1 };

struct gate {
    _Alignas(CACHE_LINE) _Atomic uint64_t turn; /* the number that may pass; that batch raises it */
};

/* Where a batch is left if its turn is slow to come. Whoever clears `tag` takes it on. */
struct berth {
    _Atomic uint64_t tag; /* of its number and gate, or 0 */
    struct batch *batch;
};

/* Batches between reading and their workers' queues. */
struct intake {
    /* Fixed once it runs. */
    struct steering *steering;
    unsigned last_gate;
    unsigned spins;       /* looks at a gate before a batch is parked */
    struct berth *berths; /* by number: those of blocks, and then those of batches */

    /* Written by the batch that passes GATE_SEQUENCE. */
    _Alignas(CACHE_LINE) _Atomic uint64_t sequenced;
    atomic_bool needs_quiet, cuts_parts; /* for the block whose turn it is */

    _Alignas(CACHE_LINE) _Atomic unsigned parked;
    struct gate gates[MOST_GATES];
};

struct ring_slot {
    _Alignas(CACHE_LINE) struct batch *batch;
    _Atomic uint32_t unfinished; /* shares and parcels; whoever takes it to 0 orders the events */
    _Atomic uint64_t finished;   /* one more than the batch's number, once that is done */
};

/*
 * Jobs of one spread flow from one batch, with copies of what would not outlive the tracker's call.
 */
struct parcel {
    struct reorder_slot slot; /* first, so that a slot is its parcel */
    struct parcel *next;      /* in the waiting line, or among the spare ones */
    struct spare_parcels *home;
    struct batch *batch;
    struct flow_commit *flow;
    ARRAY_OF(struct job) jobs;
    ARRAY_OF(struct stream_page *) pages;
    finding_list findings;
    struct search search; /* while it is in a device queue */
    struct arena copies;
    struct device_hold pinned; /* the copies that a device is likely to scan */
    size_t weight, copied;
    bool relayed;
    bool stays; /* with its tracker, which has committed a part of it */
};

struct spare_parcels {
    pthread_mutex_t lock;
    struct parcel *first;
    unsigned count;
};

/* What commit knows of a flow. It belongs to the tracker while the reorder buffer is idle. */
struct flow_commit {
    /* Every job reads this and the start of `memory`, so they share the prefetched line. */
    struct reorder_buffer *reorder; /* once the flow has been spread */
    struct flow_memory memory;
    struct parcel *open; /* the tracker's: being filled */
    struct flow_link *link;
    uint64_t raw_match_frame; /* the last frame on which a rule matched outside a message */
    struct tcp_audit audit;   /* the tracker's */
};

enum { HOT_SAMPLE_BYTES = 32 << 10 };

struct hot_flows {
    uint64_t unsampled; /* the worker's own */
    pthread_mutex_t lock;
    struct hot_flow flows[HOT_FLOWS];
};

struct worker {
    /* Written by the batch that passes the last gate. */
    _Alignas(CACHE_LINE) _Atomic uint32_t queue_tail;
    _Atomic uint32_t queued_weight;
    struct batch **queue; /* as large as the ring */

    /* Written by the worker, read by others. */
    _Alignas(CACHE_LINE) _Atomic uint32_t queue_head;
    _Atomic uint32_t finished_weight;
    _Atomic uint64_t finished_batch; /* see sched_view.finished */
    _Atomic uint64_t waits_at;       /* all of its work before this place_of() is tracked */
    _Atomic uint64_t packets, busy_nanoseconds, cpu_nanoseconds, reorder_peak;

    _Alignas(CACHE_LINE) atomic_bool asleep; /* whoever clears it posts `alarm` */
    sem_t alarm;

    _Alignas(CACHE_LINE) struct spare_parcels spare;

    /* The worker's own. */
    _Alignas(CACHE_LINE) struct job_sink sink;
    struct engine *engine;
    pthread_t thread;
    unsigned index;
    struct batch *batch; /* whose share it is tracking */
    bool spread;         /* the item at hand */
    bool relayed;        /* the item at hand */
    bool parcel_is_full;
    uint64_t random;
    struct tracker *tracker;
    struct inspector *inspector;
    finding_list findings;
    ARRAY_OF(struct parcel *) kept; /* of a relayed flow: inspected once the share is tracked */
    ARRAY_OF(struct flow_commit *) open_flows; /* those with an open parcel */
    struct pool pool;
    struct device_queue *device_queue; /* under a matcher that scans on a device */
    struct device_rules *device_rules; /* those that the device queue uses */
    struct courier *courier;           /* under overflow */
    struct hot_flows hot;
    struct counters counters;
};

enum inquiry_phase { INQUIRY_NONE, INQUIRY_FOUND, INQUIRY_ASKED, INQUIRY_SEARCHING };

struct inquiry {
    _Atomic enum inquiry_phase phase;
    uint64_t flow_id;
    struct flow_totals totals;
};

/* Written by whoever holds the role. */
struct reader_role {
    _Alignas(CACHE_LINE) atomic_bool taken;
    atomic_bool input_ended;
    atomic_bool dry; /* the source had nothing when it was last asked */
    _Atomic uint64_t blocks;
    struct inquiry inquiry;
    bool failed;
    struct error error;
};

struct engine {
    /* Fixed once it runs. */
    struct engine_options options;
    struct outputs_needs outputs_needs;
    struct flow_offload *offload; /* or NULL */
    struct capture *input;        /* of blocks: that, or else the capture */
    struct tracking *tracking;
    struct overflow *overflow; /* or NULL */
    struct worker *workers;    /* a dedicated producer follows the last */
    unsigned thread_count, started_threads;
    struct crew crew;
    struct ring_slot *ring;
    uint32_t ring_size, ring_mask; /* its slots are a power of two */
    size_t batch_charge;           /* to the streams' budget, for each batch that is made */
    unsigned most_spare_parcels;   /* of each worker */
    unsigned spins;                /* looks for work before sleeping */
    bool sheds;
    uint64_t delay_microseconds;
    uint64_t start_time;

    _Alignas(CACHE_LINE) _Atomic(const struct detector *) detector;
    atomic_bool stopping, produced_all;
    atomic_bool relaying; /* the last batch had a relayed flow */
    _Atomic unsigned sleepers, running;
    _Atomic uint64_t end_time;
    sem_t finished;

    struct reader_role reader;
    struct intake intake;

    _Alignas(CACHE_LINE) _Atomic uint64_t published;
    _Atomic uint64_t numbered; /* as that, but raised before a batch takes its detector */

    _Alignas(CACHE_LINE) pthread_mutex_t spare_lock;
    struct batch *spare;                        /* last in, first out, so that they are warm */
    struct batch *first_retired, *last_retired; /* whose blocks the reader has yet to give back */

    _Alignas(CACHE_LINE) atomic_bool reporting; /* the role */
    _Atomic uint64_t retired;

    _Alignas(CACHE_LINE) struct budget events; /* all the batches' event lists */

    _Alignas(CACHE_LINE) pthread_mutex_t parcels_lock;
    struct parcel *first_waiting, *last_waiting;
    _Atomic unsigned waiting_parcels;

    /* Under a matcher that scans on a device. */
    _Alignas(CACHE_LINE) pthread_mutex_t devices_lock;
    struct devices *devices;
    struct device_rules *device_rules; /* the newest */
};

static inline struct ring_slot *ring_slot_of(const struct engine *engine, uint64_t number)
{
    return &engine->ring[number & engine->ring_mask];
}

static inline uint32_t worker_queued_shares(const struct worker *worker)
{
    uint32_t head = atomic_load_explicit(&worker->queue_head, memory_order_seq_cst);
    return atomic_load_explicit(&worker->queue_tail, memory_order_seq_cst) - head;
}

static inline void spin_once(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

/* For a value that one thread writes and others only display. */
static inline void statistic_add(_Atomic uint64_t *statistic, uint64_t amount)
{
    atomic_store_explicit(statistic, atomic_load_explicit(statistic, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void observe_stage(const struct engine *engine, enum stage stage)
{
    struct engine_observer *observer = engine->options.observer;
    if (UNLIKELY(observer) && observer->stage)
        observer->stage(observer, stage);
}

/* hot_flows.c */
void hot_flows_note(struct worker *worker, const struct item *item);
/* With the reader's role, while no batch is in flight. */
void inquiry_answer(struct engine *engine);

/* worker.c */
void *worker_run(void *argument);
void worker_wake(struct worker *worker);
void engine_wake_one(struct engine *engine);
void engine_wake_all(struct engine *engine);
/* Wakes whoever has a share, since what it waited for may have happened. */
void engine_wake_queued(struct engine *engine);
/* Sleeps for a random time if `debug.worker-delay-us` asks, to shake out wrong orderings. */
void worker_dawdle(struct worker *worker);
/* For a worker that waits for others: does a parcel, or yields. */
void worker_help(struct worker *worker);

/* batches.c */
/* Makes the ring, and bounds what is kept spare, within the `memory` setting if there is one. */
void batches_plan(struct engine *engine);
struct batch *batch_take(struct engine *engine);
/* Once it has its items. */
void batch_reserve_notes(struct batch *batch);
/* For the thread that has merged its events. */
void batch_retire(struct engine *engine, struct batch *batch);
/* For the reader role: gives the retired batches' blocks back, and makes the batches spare. */
void batches_recycle(struct engine *engine);
void batches_free(struct engine *engine);

/* producer.c */
bool producer_is_wanted(const struct engine *engine);
/* Reads a block if the role is free, and steers it. `may_block` is for a thread with no work. */
bool producer_try(struct worker *worker, bool may_block);

/* intake.c */
/* Takes a new batch through the gates, or as far as its turns have come. */
void intake_admit(struct worker *worker, struct batch *batch);
/* Whether a parked batch's turn has come. The parts of a large tick are for the short of work. */
bool intake_can_resume(const struct engine *engine, bool short_of_work);
bool intake_resume(struct worker *worker, bool short_of_work);

/* overflow.c */
/* Before the workers start. */
bool engine_open_overflow(struct engine *engine, struct error *error);
void engine_close_overflow(struct engine *engine);
/* The rest are only for an engine that has overflow. This one needs the reader role. */
void worker_tend_overflow(struct worker *worker);
/* For a batch that has just been sequenced. */
void worker_plan_overflow(struct worker *worker, struct batch *batch);
/* For an item with ITEM_HANDED. False if it is to be tracked too. */
bool worker_hand_over(struct worker *worker, const struct item *item, uint32_t order);

/* retire.c */
void batch_add_work(struct engine *engine, uint64_t number);
void batch_finish_work(struct engine *engine, uint64_t number);

/* jobs.c */
void jobs_take(struct job_sink *sink, struct flow *flow, const struct job *job);
struct tcp_audit *jobs_audit_of(struct job_sink *sink, struct flow *flow);
const struct packet *jobs_keep_packet(struct job_sink *sink, const struct packet *packet);
bool jobs_need_bare_packets(struct job_sink *sink, const struct sighting *sighting);
void jobs_commit(struct worker *worker, const struct batch *batch, struct flow_commit *flow,
                 const struct job *job, const struct finding *findings, size_t count);

/* In place of jobs_take, for a batch with digests. */
void jobs_take_digested(struct job_sink *sink, struct flow *flow, const struct job *job);

/* parcel.c */
void parcel_add(struct worker *worker, struct flow_commit *flow, const struct job *job);
/* Between items: sends off the open parcels that are full, or all. */
void parcels_send(struct worker *worker, bool all);
bool parcels_run_one(struct worker *worker);
bool parcels_run_kept(struct worker *worker);
/* Its findings are ready: commits it, if its turn has come. */
void parcel_complete(struct worker *worker, struct parcel *parcel);
void parcels_free(struct engine *engine);

/* device queues.c */
bool driver_may_run(const struct engine_options *options, struct error *error);
/* Opens the matcher's devices, if any, and gives each worker a queue. Before the workers start. */
bool device_queues_open(struct engine *engine, struct error *error);
void device_queues_close(struct engine *engine);
/* For a worker with a device queue. False if the device does not have the parcel's rules yet. */
bool device_queues_take(struct worker *worker, struct parcel *parcel);
/* Sends the device a batch that has waited long enough, and resumes the parcels that are back. */
void device_queues_poll(struct worker *worker);
/* Waits for the worker's device, and resumes the parcels that are back. False if none is out. */
bool device_queues_await(struct worker *worker);

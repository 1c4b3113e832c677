/*
 * The engine wires the stages together and runs them on threads. Work moves in batches, through a
 * ring: a thread reads a block, steers it, and queues each worker's share of it; the last worker to
 * finish a batch merges its events, in order. The ring bounds all that is in flight, and keeps
 * packets alive until their events are written. An engine has no globals, so several can run side
 * by side.
 */
#pragma once

#include "sounder/choices.h"
#include "sounder/detect.h"
#include "sounder/outputs.h"
#include "sounder/overflow.h"

enum stage {
    STAGE_READ,     /* serial */
    STAGE_CLASSIFY, /* with all else that a batch needs before tracking and that takes no turn */
    STAGE_SEQUENCE, /* serial: sequencing, and queueing the shares */
    STAGE_STEER,    /* one thread at a time for each shard */
    STAGE_TRACK,
    STAGE_INSPECT,
    STAGE_COMMIT,
    STAGE_OUTPUT, /* serial */
    STAGES
};

/* Watches a run of one thread with a shared producer. Each function may be NULL. */
struct engine_observer {
    /* The thread turns to this stage. Each batch has one STAGE_STEER, before its items. */
    void (*stage)(struct engine_observer *observer, enum stage stage);
    /* Before an item is tracked. */
    void (*item)(struct engine_observer *observer, const struct item *item);
    /* Before a job is inspected. `flow` is NULL without one, `memory` if it remembers nothing. */
    void (*job)(struct engine_observer *observer, const struct flow *flow, const struct job *job,
                const struct flow_memory *memory);
    struct rule_cost *rule_costs;        /* to fill in, by the detector's rule number; or NULL */
    struct verify_watcher *verification; /* or NULL */
};

struct engine_options {
    const struct settings *settings;
    const struct proto_config *protocols;
    const struct detector *detector;
    struct capture *capture;
    struct outputs *outputs;
    const struct scheduler *scheduler;
    unsigned threads;
    bool dedicated_producer;
    uint32_t reassign_threshold;
    uint32_t queue_size;  /* batches in the ring for each thread; 0 for the usual number */
    const unsigned *cpus; /* to pin threads to, in turn */
    size_t cpu_count;
    struct engine_observer *observer;
    bool caps_may_rise;   /* through the control socket */
    const int *end_event; /* an eventfd to write to once it has finished, or NULL */
};

struct worker_statistics {
    uint64_t packets, scanned_bytes, busy_nanoseconds;
};

struct engine_statistics {
    struct counters counters;   /* of the capture, the engine and the outputs */
    struct counters of_outputs; /* their part of those; their threads count on until they close */
    struct worker_statistics workers[MAX_WORKERS];
    unsigned worker_count;
    uint32_t ring_size;     /* in batches */
    uint64_t reorder_peak;  /* the most parcels that one flow had out */
    uint64_t tracked_bytes; /* all that flows hold */
    double seconds;
    double cpu_seconds; /* of the threads that have ended; a driver's own are not among them */
};

/* How many processors this process may run on. */
unsigned engine_usable_cpus(void);

struct engine;

/* Whether engine_new would accept the settings. It needs no capture and no outputs. */
bool engine_check_settings(const struct engine_options *options, struct error *error);
struct engine *engine_new(const struct engine_options *options, struct error *error);
void engine_free(struct engine *engine);
bool engine_start(struct engine *engine, struct error *error);
/* Whether the engine finished within this time. */
bool engine_wait(struct engine *engine, unsigned milliseconds);
/* Waits for the end. False if the capture failed; what had been read is still inspected. */
bool engine_join(struct engine *engine, struct error *error);

/* Any thread, while it runs. */

/* Stops reading. What is in flight is inspected and flows are flushed. Safe in a signal handler. */
void engine_stop(struct engine *engine);
void engine_statistics(const struct engine *engine, struct engine_statistics *statistics);
/* NULL past the last thread. A dedicated producer follows the workers. */
const struct counters *engine_thread_counters(const struct engine *engine, unsigned thread);
/* False past the last overflow peer. */
bool engine_peer(const struct engine *engine, size_t index, struct peer_statistics *statistics);
/* For the table of memory caps. */
struct budget *engine_stream_budget(struct engine *engine);
struct budget *engine_event_budget(struct engine *engine);
struct steering *engine_steering(struct engine *engine);

enum { HOT_FLOWS = 16 };

struct hot_flow {
    struct flow_key key;
    uint64_t bytes; /* an estimate */
    uint8_t client_side, app;
};

/* The busiest flows of a live run since the last call, the busiest first. Gives their number. */
size_t engine_take_hot_flows(struct engine *engine, struct hot_flow flows[HOT_FLOWS]);
/* Grows while the engine reads or writes events, also on a silent link: for a watchdog. */
uint32_t engine_heartbeat(const struct engine *engine);

/* The totals of the open flow with this ID. It pauses reading for the search. One caller at a time.
 */
bool engine_find_flow(struct engine *engine, uint64_t flow_id, struct flow_totals *totals,
                      struct error *error);
/* Returns when the old detector is no longer used. One caller at a time. */
void engine_swap_detector(struct engine *engine, const struct detector *detector);

/* Making, starting and ending an engine. */
#include <signal.h>
#include <stdlib.h>

#include "parts.h"
#include "sounder/clock.h"

enum { SPINS = 4000, GATE_SPINS = 500, WORKER_STACK = 4 << 20 };

static void worker_init(struct worker *worker, struct engine *engine, unsigned index, uint64_t seed)
{
    worker->engine = engine;
    worker->index = index;
    worker->queue = must_allocate(engine->ring_mask + (size_t)1, sizeof(struct batch *));
    worker->random = hash_mix(seed + 1, 0x9e3779b97f4a7c15U + index);
    worker->sink =
        (struct job_sink){jobs_take, jobs_need_bare_packets, jobs_keep_packet, jobs_audit_of};
    worker->pool = pool_on(tracking_budget(engine->tracking), engine->thread_count);
    worker->tracker =
        tracker_new(engine->tracking, &worker->pool, &worker->counters, &worker->sink);
    tracker_set_bypass(worker->tracker, engine->options.capture->bypass);
    worker->inspector = inspector_new(&worker->counters);
    const struct engine_observer *observer = engine->options.observer;
    if (observer)
        inspector_watch(worker->inspector, observer->rule_costs, observer->verification);
    pthread_mutex_init(&worker->hot.lock, NULL);
    pthread_mutex_init(&worker->spare.lock, NULL);
    sem_init(&worker->alarm, 0, 0);
}

static void worker_destroy(struct worker *worker)
{

    pthread_mutex_destroy(&worker->spare.lock);
    sem_destroy(&worker->alarm);
    pthread_mutex_destroy(&worker->hot.lock);
    inspector_free(worker->inspector);
    tracker_free(worker->tracker);
    free(worker->queue);
    free(worker->findings.items);
    free(worker->kept.items);
    free(worker->open_flows.items);
    pool_drain(&worker->pool);
}

enum { EVENT_MEMCAP, SHED_LOAD, WORKER_DELAY, DELAY_SEED };

static const struct setting_row rows[] = {
    [EVENT_MEMCAP] =
        {"event-memcap", SETTING_SIZE, "64mb",
         .help = "Memory for events on their way to the outputs. At the cap, workers wait"},
    [SHED_LOAD] = {"capture.shed-load", SETTING_BOOL, "yes",
                   .help = "Skip the least useful work when a live ring is nearly full"},
    [WORKER_DELAY] = {"debug.worker-delay-us", SETTING_NUMBER, "0",
                      "For tests: workers sleep for random times up to this long", .most = 1000000},
    [DELAY_SEED] = {"debug.seed", SETTING_NUMBER, "0", "For tests: the seed of those times",
                    .most = UINT64_MAX},
    {0},
};

const struct setting_table engine_settings = {"", rows};

/* An observer follows each job through all its stages, so it gets no offload. */
static bool open_offload(struct engine *engine, struct error *error)
{
    const struct engine_options *options = &engine->options;
    bool wanted = false;
    if (!offload_read_mode(options->settings, &wanted, error))
        return false;
    if (!wanted || options->observer)
        return true;
    const struct offload_options own = {
        options->settings, options->protocols, options->detector,   engine->intake.steering,
        options->capture,  &engine->stopping,  engine_usable_cpus()};
    engine->offload = driver_may_run(options, error) ? offload_open(&own, error) : NULL;
    if (!engine->offload)
        return false;
    engine->input = &engine->offload->capture;
    engine->spins = 0; /* a device takes longer than any spin */
    return true;
}

bool engine_check_settings(const struct engine_options *options, struct error *error)
{
    struct tracking *tracking = tracking_new(options->settings, options->protocols, error);
    struct steering *steering =
        tracking ? steering_new(options->settings, options->scheduler, 1, error) : NULL;
    bool accepted = steering && setting_rows_check(settings_root(options->settings), rows, error) &&
                    overflow_check_settings(options->settings, error) &&
                    offload_read_mode(options->settings, &(bool){0}, error);
    steering_free(steering);
    tracking_free(tracking);
    return accepted;
}

struct engine *engine_new(const struct engine_options *options, struct error *error)
{
    INVARIANT(options->threads >= 1 && options->threads <= MAX_WORKERS);
    struct engine *engine = must_allocate_aligned(1, sizeof *engine);
    engine->options = *options;
    engine->input = options->capture;
    engine->outputs_needs = outputs_needs(options->outputs);
    if (!options->capture->source->live)
        outputs_set_capture(options->outputs, options->capture);
    atomic_init(&engine->detector, options->detector);
    engine->crew = (struct crew){options->threads, options->dedicated_producer};
    engine->intake.last_gate = GATE_SHARDS + choose_shards(engine->crew);
    pthread_mutex_init(&engine->spare_lock, NULL);
    pthread_mutex_init(&engine->parcels_lock, NULL);
    pthread_mutex_init(&engine->devices_lock, NULL);
    sem_init(&engine->finished, 0, 0);

    const struct setting *root = settings_root(options->settings);
    uint64_t seed = 0, event_memcap = 0;
    bool shed = false;
    if (setting_read_bool(root, &rows[SHED_LOAD], &shed, error) &&
        setting_read_number(root, &rows[EVENT_MEMCAP], &event_memcap, error) &&
        setting_read_number(root, &rows[WORKER_DELAY], &engine->delay_microseconds, error) &&
        setting_read_number(root, &rows[DELAY_SEED], &seed, error))
        engine->tracking = tracking_new(options->settings, options->protocols, error);
    if (engine->tracking)
        engine->intake.steering =
            steering_new(options->settings, options->scheduler, choose_shards(engine->crew), error);
    if (!engine->intake.steering ||
        !steering_keep_to_shard(engine->intake.steering, options->settings,
                                options->capture->source->live, error)) {
        engine_free(engine);
        return NULL;
    }
    engine->events.limit = event_memcap;
    if (options->caps_may_rise)
        steering_reserve_more(engine->intake.steering);
    batches_plan(engine);
    engine->thread_count = options->threads + options->dedicated_producer;
    engine->workers = must_allocate_aligned(engine->thread_count, sizeof *engine->workers);
    for (unsigned i = 0; i < engine->thread_count; i++)
        worker_init(&engine->workers[i], engine, i, seed);
    /* Spinning pays only where each thread has a core and more packets are sure to come. */
    bool has_cores = engine->thread_count <= engine_usable_cpus();
    engine->sheds =
        shed && !engine->outputs_needs.forbids_shedding && options->capture->source->live;
    engine->spins = has_cores && !options->capture->source->live ? SPINS : 0;
    engine->intake.spins = has_cores ? GATE_SPINS : 0;
    if (engine_open_overflow(engine, error) && open_offload(engine, error) &&
        device_queues_open(engine, error))
        return engine;
    engine_free(engine);
    return NULL;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    batches_free(engine);
    if (engine->offload)
        engine->input->source->close(engine->input);
    steering_free(engine->intake.steering);
    device_queues_close(engine);
    parcels_free(engine);
    engine_close_overflow(engine);

    for (unsigned i = 0; i < engine->thread_count; i++)
        worker_destroy(&engine->workers[i]);
    free(engine->workers);
    tracking_free(engine->tracking);
    sem_destroy(&engine->finished);
    pthread_mutex_destroy(&engine->devices_lock);
    pthread_mutex_destroy(&engine->parcels_lock);
    pthread_mutex_destroy(&engine->spare_lock);
    free(engine);
}

unsigned engine_usable_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

static int start_thread(struct worker *worker)
{
    const struct engine_options *options = &worker->engine->options;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    if (options->cpu_count) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(options->cpus[worker->index % options->cpu_count], &one);
        pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
    }
    int failure = pthread_create(&worker->thread, &attributes, worker_run, worker);
    pthread_attr_destroy(&attributes);
    if (!failure)
        pthread_setname_np(worker->thread,
                           worker->index < options->threads ? "worker" : "producer");
    return failure;
}

bool engine_start(struct engine *engine, struct error *error)
{
    /* The new threads block signals. The reader role is held until all of them have started. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    atomic_store_explicit(&engine->reader.taken, true, memory_order_seq_cst);
    int failure = 0;
    while (!failure && engine->started_threads < engine->thread_count) {
        failure = start_thread(&engine->workers[engine->started_threads]);
        engine->started_threads += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atomic_store_explicit(&engine->running, engine->started_threads, memory_order_seq_cst);
    engine->start_time = clock_steady();
    atomic_store_explicit(&engine->reader.input_ended, failure != 0, memory_order_seq_cst);
    atomic_store_explicit(&engine->produced_all, failure != 0, memory_order_seq_cst);
    atomic_store_explicit(&engine->reader.taken, false, memory_order_seq_cst);
    engine_wake_all(engine);
    if (!failure)
        return true;
    engine_join(engine, error);
    return error_set(error, "cannot start a thread: %s; check --threads and --cpus",
                     strerror(failure));
}

bool engine_wait(struct engine *engine, unsigned milliseconds)
{
    uint64_t until = clock_wall() + milliseconds * 1000000ULL;
    struct timespec deadline = {(time_t)(until / NANOSECONDS), (long)(until % NANOSECONDS)};
    return atomic_load_explicit(&engine->end_time, memory_order_seq_cst) ||
           sem_timedwait(&engine->finished, &deadline) == 0;
}

bool engine_join(struct engine *engine, struct error *error)
{
    while (engine->started_threads)
        pthread_join(engine->workers[--engine->started_threads].thread, NULL);
    if (engine->reader.failed)
        *error = engine->reader.error;
    return !engine->reader.failed;
}

void engine_stop(struct engine *engine)
{
    atomic_store_explicit(&engine->stopping, true, memory_order_relaxed);
}

void engine_statistics(const struct engine *engine, struct engine_statistics *statistics)
{
    *statistics = (struct engine_statistics){.worker_count = engine->options.threads};
    statistics->ring_size = engine->ring_size;
    capture_add_counters(engine->options.capture, &statistics->counters);
    if (engine->offload)
        capture_add_counters(engine->input, &statistics->counters);
    for (unsigned i = 0; i < engine->thread_count; i++) {
        counters_add_all(&statistics->counters, &engine->workers[i].counters);
        statistics->cpu_seconds += (double)atomic_load_explicit(&engine->workers[i].cpu_nanoseconds,
                                                                memory_order_relaxed) /
                                   1e9;
    }
    for (unsigned i = 0; i < engine->options.threads; i++) {
        const struct worker *worker = &engine->workers[i];
        uint64_t reorder_peak = atomic_load_explicit(&worker->reorder_peak, memory_order_relaxed);
        statistics->workers[i] = (struct worker_statistics){
            atomic_load_explicit(&worker->packets, memory_order_relaxed),
            counter_value(&worker->counters, COUNTER_SCANNED_BYTES),
            atomic_load_explicit(&worker->busy_nanoseconds, memory_order_relaxed)};
        statistics->reorder_peak = MAX_OF(statistics->reorder_peak, reorder_peak);
    }
    counters_add_all(&statistics->of_outputs, outputs_counters(engine->options.outputs));
    counters_add_all(&statistics->counters, &statistics->of_outputs);
    statistics->tracked_bytes =
        atomic_load_explicit(&tracking_budget(engine->tracking)->used, memory_order_relaxed);
    uint64_t end = atomic_load_explicit(&engine->end_time, memory_order_seq_cst);
    statistics->seconds = (double)((end ? end : clock_steady()) - engine->start_time) / 1e9;
}

const struct counters *engine_thread_counters(const struct engine *engine, unsigned thread)
{
    return thread < engine->thread_count ? &engine->workers[thread].counters : NULL;
}

struct budget *engine_stream_budget(struct engine *engine)
{
    return tracking_budget(engine->tracking);
}

struct budget *engine_event_budget(struct engine *engine)
{
    return &engine->events;
}

struct steering *engine_steering(struct engine *engine)
{
    return engine->intake.steering;
}

uint32_t engine_heartbeat(const struct engine *engine)
{
    return (uint32_t)atomic_load_explicit(&engine->retired, memory_order_seq_cst);
}

void engine_swap_detector(struct engine *engine, const struct detector *detector)
{
    if (engine->offload)
        engine->offload->use(engine->offload, detector);
    atomic_store_explicit(&engine->detector, detector, memory_order_seq_cst);
    uint64_t users_end = atomic_load_explicit(&engine->numbered, memory_order_seq_cst);
    while (atomic_load_explicit(&engine->retired, memory_order_seq_cst) < users_end &&
           !atomic_load_explicit(&engine->end_time, memory_order_seq_cst))
        clock_sleep(2000000);
    struct bypass *bypass = engine->options.capture->bypass;
    if (bypass)
        bypass->revoke(bypass);
}

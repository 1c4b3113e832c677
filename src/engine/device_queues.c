/* When the matcher scans on a device, a parcel waits for its hits in its worker's device queue. */
#include "parts.h"
#include "sounder/common_settings.h"

static void continue_parcels(struct worker *worker)
{
    for (struct scan_request *back = device_queue_take(worker->device_queue); back;
         back = device_queue_take(worker->device_queue)) {
        struct parcel *parcel =
            (struct parcel *)(void *)((char *)back - offsetof(struct parcel, search.request));
        if (search_continue(&parcel->search, worker->inspector, worker->device_queue))
            parcel_complete(worker, parcel);
    }
}

void device_queues_poll(struct worker *worker)
{
    device_queue_poll(worker->device_queue);
    continue_parcels(worker);
}

bool device_queues_await(struct worker *worker)
{
    if (!worker->device_queue || !device_queue_wait(worker->device_queue))
        return false;
    continue_parcels(worker);
    return true;
}

static void use_rules(struct worker *worker, struct device_rules *rules)
{
    while (device_queues_await(worker))
        continue;
    device_rules_release(worker->device_rules);
    worker->device_rules = rules;
    device_queue_use(worker->device_queue, device_rules_resident(rules));
}

/* After a reload one worker copies the new rules to the devices, and the others do not wait. */
static bool device_queue_serves(struct worker *worker, const struct detector *detector)
{
    struct engine *engine = worker->engine;
    if (device_rules_serve(worker->device_rules, detector))
        return true;
    if (detector != atomic_load_explicit(&engine->detector, memory_order_relaxed) ||
        pthread_mutex_trylock(&engine->devices_lock))
        return false;
    if (!device_rules_serve(engine->device_rules, detector)) {
        device_rules_release(engine->device_rules);
        engine->device_rules = device_rules_new(detector, engine->devices, 1);
    }
    struct device_rules *rules = device_rules_hold(engine->device_rules);
    pthread_mutex_unlock(&engine->devices_lock);
    use_rules(worker, rules);
    return true;
}

bool device_queues_take(struct worker *worker, struct parcel *parcel)
{
    if (!device_queue_serves(worker, parcel->batch->detector))
        return false;
    struct search *search = &parcel->search;
    search->detector = parcel->batch->detector;
    search->rules = worker->device_rules;
    search->digests = parcel->batch->digests;
    search->jobs = parcel->jobs.items;
    search->job_count = parcel->jobs.count;
    search->findings = &parcel->findings;
    search_begin(search, worker->inspector, worker->device_queue);
    continue_parcels(worker);
    return true;
}

/* A driver that is refused a system call may abort, so the operator has to choose beforehand. */
bool driver_may_run(const struct engine_options *options, struct error *error)
{
    unsigned filter = SWITCH_YES;
    return !options->capture->source->live ||
           (setting_read_choice(settings_root(options->settings), &common_rows[COMMON_SECCOMP],
                                &filter, error) &&
            filter == SWITCH_NO) ||
           error_set(error, "a device's driver cannot run under the system call filter; set "
                            "security.seccomp: no, or do without the device");
}

bool device_queues_open(struct engine *engine, struct error *error)
{
    const struct driver_type *driver = detector_driver(engine->options.detector);
    /* An observer follows each job through its stages, on one thread. */
    if (!driver || engine->options.observer)
        return true;
    if (driver_may_run(&engine->options, error))
        engine->devices = devices_open(driver, engine->options.settings, error);
    if (!engine->devices)
        return false;
    engine->device_rules =
        device_rules_new(engine->options.detector, engine->devices, engine->options.threads);
    for (unsigned i = 0; i < engine->options.threads; i++) {
        struct worker *worker = &engine->workers[i];
        worker->device_queue = device_queue_new(engine->devices, i, &worker->counters, error);
        if (!worker->device_queue)
            return false;
        use_rules(worker, device_rules_hold(engine->device_rules));
    }
    return true;
}

void device_queues_close(struct engine *engine)
{
    for (unsigned i = 0; i < engine->thread_count; i++) {
        device_queue_free(engine->workers[i].device_queue);
        device_rules_release(engine->workers[i].device_rules);
    }
    device_rules_release(engine->device_rules);
    devices_close(engine->devices);
}

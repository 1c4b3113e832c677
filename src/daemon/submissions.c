/*
 * Captures that come through the control socket. Each gets an engine and outputs of its own, so it
 * shares nothing with the others but the rules. The daemon's first sensor has no input. It stands
 * in between captures, and keeps the caps and host bits that commands have set.
 */
#include <stdlib.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/host_bits.h"
#include "sounder/memcaps.h"

bool submissions_add(struct submissions *submissions, const char *path, const char *log_folder,
                     struct file_options files)
{
    if (submissions->count == MOST_SUBMISSIONS)
        return false;
    struct submission *submission = must_allocate(1, sizeof *submission);
    *submission =
        (struct submission){NULL, must_copy_string(path), must_copy_string(log_folder), files};
    *(submissions->count++ ? &submissions->last->next : &submissions->first) = submission;
    submissions->last = submission;
    return true;
}

static struct submission *take_first(struct submissions *submissions)
{
    struct submission *first = submissions->first;
    submissions->first = first->next;
    submissions->count--;
    return first;
}

static void submission_free(struct submission *submission)
{
    free(submission->path);
    free(submission->log_folder);
    free(submission);
}

static bool copy_caps(const struct sensor *from, const struct sensor *to, struct error *error)
{
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++) {
        uint64_t limit = memcap_read(memcap, from).limit;
        bool can_change = memcap->resize || (memcap->budget && memcap->budget(from));
        if (can_change && limit != memcap_read(memcap, to).limit &&
            !memcap_resize(memcap, to, limit, error))
            return false;
    }
    return true;
}

static bool start_sensor(struct daemon *daemon, struct error *error)
{
    const struct submission *submission = daemon->submissions.current;
    struct sensor *sensor = &daemon->submissions.sensor;
    struct replay_plan plan = *daemon->options.plan;
    plan.capture.inputs = (const char *const[]){submission->path};
    plan.capture.input_count = 1;
    plan.capture.files = submission->files;
    sensor->capture = plan.engine.capture = capture_files.open(&plan.capture, error);
    if (!sensor->capture)
        return false;
    plan.outputs.log_folder = submission->log_folder;
    plan.outputs.prompt = submission->files.continuous;
    sensor->outputs = plan.engine.outputs = outputs_open(&plan.outputs, error);
    if (!sensor->outputs)
        return false;
    host_bits_copy(daemon->options.sensor->outputs, sensor->outputs, clock_wall());
    datasets_freshen(daemon);
    plan.engine.detector = daemon->rules.detector;
    sensor->engine = engine_new(&plan.engine, error);
    return sensor->engine && copy_caps(daemon->options.sensor, sensor, error) &&
           engine_start(sensor->engine, error);
}

static void turn_to(struct daemon *daemon, struct sensor *sensor)
{
    daemon->sensor = sensor;
    struct health *health = &daemon->health;
    health->before = health->deltas = (struct counters){0};
    health->next_interval = clock_steady() + health->interval;
}

/* `failure` may be NULL. Tools take the end of `current` to mean that the logs are complete. */
static void close_current(struct daemon *daemon, const struct counters *counted,
                          const char *failure)
{
    struct submissions *submissions = &daemon->submissions;
    struct outputs *outputs = submissions->sensor.outputs;
    struct error error;
    sensor_close(&submissions->sensor);
    if (outputs &&
        !outputs_close_counting(outputs, counted, &submissions->totals.counters, &error) &&
        !failure)
        failure = error.text;
    if (failure)
        log_error("the capture %s failed: %s", submissions->current->path, failure);
    counter_bump(&daemon->counters,
                 failure ? COUNTER_CONTROL_CAPTURES_FAILED : COUNTER_CONTROL_CAPTURES);
    submission_free(submissions->current);
    submissions->current = NULL;
}

static void finish(struct daemon *daemon)
{
    struct submissions *submissions = &daemon->submissions;
    struct error error;
    bool captured = engine_join(daemon->sensor->engine, &error);
    outputs_flush(daemon->sensor->outputs); /* so that the closing stats come last */
    health_end_interval(daemon);
    submissions->last_modified = submissions_last_modified(daemon);
    struct engine_statistics statistics;
    engine_statistics(daemon->sensor->engine, &statistics);
    statistics_add(&submissions->totals, &statistics);
    log_info("%s is done", submissions->current->path);
    datasets_save(daemon, SAVE_RESULTS, &(struct error){0});
    daemon->datasets.hold_results = true;
    turn_to(daemon, daemon->options.sensor);
    close_current(daemon, &statistics.of_outputs, captured ? NULL : error.text);
}

void submissions_tend(struct daemon *daemon)
{
    struct submissions *submissions = &daemon->submissions;
    if (submissions->current && engine_wait(submissions->sensor.engine, 0))
        finish(daemon);
    if (submissions->current || !submissions->count || daemon->stopping)
        return;
    submissions->current = take_first(submissions);
    struct error error;
    if (start_sensor(daemon, &error))
        turn_to(daemon, &submissions->sensor);
    else
        close_current(daemon, &(struct counters){0}, error.text);
}

uint64_t submissions_last_modified(const struct daemon *daemon)
{
    const struct capture *capture = daemon->submissions.sensor.capture;
    uint64_t current = capture ? capture->source->progress(capture).last_modified : 0;
    return current ? current : daemon->submissions.last_modified;
}

void submissions_drop(struct submissions *submissions)
{
    if (submissions->count)
        log_warning("submitted captures that were not inspected: %zu, from %s on",
                    submissions->count, submissions->first->path);
    while (submissions->count)
        submission_free(take_first(submissions));
}

#include <unistd.h>

#include "sounder/daemon_sensor.h"

void sensor_add_pipeline(struct sensor *sensor, struct capture *capture)
{
    INVARIANT(sensor->pipeline_count < MAX_WORKERS);
    if (!sensor->pipeline_count)
        pthread_mutex_init(&sensor->outputs_lock, NULL);
    sensor->pipelines[sensor->pipeline_count++] = (struct pipeline){.capture = capture};
}

bool sensor_open(struct sensor *sensor, const struct capture_source *source,
                 struct capture_options options, unsigned pipelines, struct error *error)
{
    /* Each interface takes the next number, so sensors that start together keep well apart. */
    if (pipelines > 1)
        options.fanout_group =
            (uint16_t)((unsigned)getpid() * CAPTURE_MAX_INTERFACES % UINT16_MAX + 1);
    options.heard_at = sensor->heard_at;
    while (sensor->pipeline_count < pipelines) {
        options.follows = sensor->pipeline_count > 0;
        struct capture *capture = source->open(&options, error);
        if (!capture)
            return false;
        sensor_add_pipeline(sensor, capture);
    }
    return true;
}

static struct engine_options pipeline_options(struct sensor *sensor, unsigned pipeline,
                                              struct engine_options options)
{
    options.capture = sensor->pipelines[pipeline].capture;
    if (sensor->pipeline_count == 1)
        return options;
    options.threads = 1;
    options.outputs_lock = &sensor->outputs_lock;
    if (options.cpu_count) {
        options.cpus += pipeline % options.cpu_count;
        options.cpu_count = 1;
    }
    return options;
}

bool sensor_start(struct sensor *sensor, const struct engine_options *options, struct error *error)
{
    sensor->outputs = options->outputs;
    for (unsigned i = 0; i < sensor->pipeline_count; i++) {
        struct engine_options own = pipeline_options(sensor, i, *options);
        struct engine *engine = sensor->pipelines[i].engine = engine_new(&own, error);
        if (!engine || !engine_start(engine, error))
            return false;
    }
    return true;
}

bool sensor_wait(struct sensor *sensor, unsigned milliseconds)
{
    unsigned finished = 0;
    for (unsigned i = 0; i < sensor->pipeline_count; i++)
        finished += engine_wait(sensor->pipelines[i].engine, i == finished ? milliseconds : 0);
    if (finished && finished < sensor->pipeline_count)
        sensor_stop(sensor);
    return finished == sensor->pipeline_count;
}

bool sensor_join(struct sensor *sensor, struct error *error)
{
    bool good = true;
    for (unsigned i = 0; i < sensor->pipeline_count; i++)
        good &= engine_join(sensor->pipelines[i].engine, error);
    return good;
}

void sensor_close(struct sensor *sensor)
{
    for (struct pipeline *pipeline = sensor->pipelines;
         pipeline < sensor->pipelines + sensor->pipeline_count; pipeline++) {
        if (pipeline->engine) {
            engine_stop(pipeline->engine);
            engine_join(pipeline->engine, &(struct error){0});
            engine_free(pipeline->engine);
        }
        pipeline->capture->source->close(pipeline->capture);
    }
    if (sensor->pipeline_count)
        pthread_mutex_destroy(&sensor->outputs_lock);
    *sensor = (struct sensor){0};
}

bool sensor_is_live(const struct sensor *sensor)
{
    return sensor->pipelines[0].capture->source->live;
}

void sensor_stop(struct sensor *sensor)
{
    for (unsigned i = 0; i < sensor->pipeline_count; i++) {
        if (sensor_is_live(sensor))
            capture_stop(sensor->pipelines[i].capture);
        else
            engine_stop(sensor->pipelines[i].engine);
    }
}

void sensor_swap_detector(struct sensor *sensor, const struct detector *detector)
{
    for (unsigned i = 0; i < sensor->pipeline_count; i++)
        engine_swap_detector(sensor->pipelines[i].engine, detector);
}

void sensor_statistics(const struct sensor *sensor, struct engine_statistics *statistics)
{
    engine_statistics(sensor->pipelines[0].engine, statistics);
    if (sensor->pipeline_count == 1)
        return;
    for (unsigned i = 1; i < sensor->pipeline_count; i++) {
        struct engine_statistics pipeline;
        engine_statistics(sensor->pipelines[i].engine, &pipeline);
        counters_add_all(&statistics->counters, &pipeline.counters);
        statistics->tracked_bytes += pipeline.tracked_bytes;
        statistics->workers[statistics->worker_count++] = pipeline.workers[0];
    }
    counters_add_all(&statistics->counters, outputs_counters(sensor->outputs));
}

bool sensor_interface(const struct sensor *sensor, size_t index,
                      struct interface_statistics *statistics)
{
    if (!sensor_is_live(sensor) ||
        !capture_interface(sensor->pipelines[0].capture, index, statistics))
        return false;
    for (unsigned i = 1; i < sensor->pipeline_count; i++) {
        struct interface_statistics pipeline;
        capture_interface(sensor->pipelines[i].capture, index, &pipeline);
        statistics->packets += pipeline.packets;
        statistics->drops += pipeline.drops;
        statistics->ring_percent = MAX_OF(statistics->ring_percent, pipeline.ring_percent);
        statistics->up &= pipeline.up;
    }
    return true;
}

size_t sensor_take_hot_flows(struct sensor *sensor, struct hot_flow flows[HOT_FLOWS])
{
    size_t count = 0;
    for (unsigned i = 0; i < sensor->pipeline_count; i++) {
        struct hot_flow pipeline[HOT_FLOWS];
        for (size_t left = engine_take_hot_flows(sensor->pipelines[i].engine, pipeline); left--;)
            count = hot_flows_merge(flows, count, &pipeline[left]);
    }
    return count;
}

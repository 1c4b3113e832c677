/*
 * A sensor is the engines of one run, seen as one. Usually it has one pipeline: a capture and an
 * engine with many workers. Under fan-out the kernel deals flows to several pipelines of one worker
 * each, which share only the rules and the outputs.
 */
#pragma once

#include "sounder/engine.h"

struct pipeline {
    struct capture *capture;
    struct engine *engine;
};

/* Start it zeroed. */
struct sensor {
    struct pipeline pipelines[MAX_WORKERS];
    unsigned pipeline_count;
    struct outputs *outputs;
    _Atomic uint64_t heard_at[CAPTURE_MAX_INTERFACES];
    pthread_mutex_t outputs_lock;
};

/* The sensor closes the capture. */
void sensor_add_pipeline(struct sensor *sensor, struct capture *capture);
/* More than one pipeline needs a source that can fan out. */
bool sensor_open(struct sensor *sensor, const struct capture_source *source,
                 struct capture_options options, unsigned pipelines, struct error *error);
/* `options` has the outputs, and its threads are those of all pipelines together. */
bool sensor_start(struct sensor *sensor, const struct engine_options *options, struct error *error);
/* Whether every pipeline finished within about this time. One that ends also stops the others. */
bool sensor_wait(struct sensor *sensor, unsigned milliseconds);
bool sensor_join(struct sensor *sensor, struct error *error);
/* Leaves it as at the start. */
void sensor_close(struct sensor *sensor);

bool sensor_is_live(const struct sensor *sensor);
/* What a live sensor has captured until now is still inspected. */
void sensor_stop(struct sensor *sensor);
void sensor_swap_detector(struct sensor *sensor, const struct detector *detector);
void sensor_statistics(const struct sensor *sensor, struct engine_statistics *statistics);
/* False past the last interface. */
bool sensor_interface(const struct sensor *sensor, size_t index,
                      struct interface_statistics *statistics);
size_t sensor_take_hot_flows(struct sensor *sensor, struct hot_flow flows[HOT_FLOWS]);

/* A sensor is a capture and the engine that reads it. */
#pragma once

#include "sounder/engine.h"

/* Start it zeroed. It closes its capture. */
struct sensor {
    struct capture *capture;
    struct engine *engine;
    struct outputs *outputs;
};

bool sensor_start(struct sensor *sensor, const struct engine_options *options, struct error *error);
/* Leaves it as at the start. */
void sensor_close(struct sensor *sensor);

bool sensor_is_live(const struct sensor *sensor);
/* What a live sensor has captured until now is still inspected. */
void sensor_stop(struct sensor *sensor);
/* False past the last interface. */
bool sensor_interface(const struct sensor *sensor, size_t index,
                      struct interface_statistics *statistics);

#include "sounder/daemon_sensor.h"

bool sensor_start(struct sensor *sensor, const struct engine_options *options, struct error *error)
{
    struct engine_options own = *options;
    own.capture = sensor->capture;
    sensor->outputs = options->outputs;
    sensor->engine = engine_new(&own, error);
    return sensor->engine && engine_start(sensor->engine, error);
}

void sensor_close(struct sensor *sensor)
{
    if (sensor->engine) {
        engine_stop(sensor->engine);
        engine_join(sensor->engine, &(struct error){0});
        engine_free(sensor->engine);
    }
    if (sensor->capture)
        sensor->capture->source->close(sensor->capture);
    *sensor = (struct sensor){0};
}

bool sensor_is_live(const struct sensor *sensor)
{
    return sensor->capture->source->live;
}

void sensor_stop(struct sensor *sensor)
{
    if (sensor_is_live(sensor))
        capture_stop(sensor->capture);
    else
        engine_stop(sensor->engine);
}

bool sensor_interface(const struct sensor *sensor, size_t index,
                      struct interface_statistics *statistics)
{
    return sensor_is_live(sensor) && capture_interface(sensor->capture, index, statistics);
}

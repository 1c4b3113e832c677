/*
 * The caps on the memory that traffic can make a sensor use. `--memory`, the metrics, `top` and the
 * control socket all go by this table, so a new cap is one row of it.
 */
#pragma once

#include "sounder/daemon_sensor.h"

struct memcap {
    const char *name; /* on the control socket, and in the metrics' label */
    const char *key;  /* its setting, or NULL for the `queue-size` of every output */
    unsigned percent; /* of `--memory` */
    /* NULL while its part of the sensor is off. */
    struct budget *(*budget)(const struct sensor *sensor);
    /* In place of that, for a cap that is no plain budget. `resize` may be NULL. */
    struct memory_use (*read)(const struct sensor *sensor);
    bool (*resize)(const struct sensor *sensor, uint64_t limit, struct error *error);
    /* If `key` is one of this output's. While that is on, its share comes out of the first row's.
     */
    const char *output;
};

/* Ended by a row without a name. */
extern const struct memcap memcap_table[];

/* NULL if there is none. */
const struct memcap *memcap_named(struct slice name);

/* The sum of the counters of what was lost at any cap. */
uint64_t memcap_hits(const struct counters *counters);

/* These are for any thread, once the sensor has started. */

struct memory_use memcap_read(const struct memcap *memcap, const struct sensor *sensor);
/* Lasts until the sensor ends. A limit below what is in use is refused, and 0 lifts the cap. */
bool memcap_resize(const struct memcap *memcap, const struct sensor *sensor, uint64_t limit,
                   struct error *error);

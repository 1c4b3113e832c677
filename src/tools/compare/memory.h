/*
 * Memory apart from the processor. Few machines let a program count its cache misses, so the
 * recording's items are played through a model of a cache. With this machine's cache and measured
 * memory, that says how much of each stage's time is memory's. The rest is the processor's, and
 * another machine's cache and memory then give their own misses and waits.
 */
#pragma once

#include "recording.h"

/* What missed the cache. */
struct traffic {
    float waits, bytes;
};

enum { ITEM_PHASES = PHASE_COMMIT - PHASE_TRACK + 1 };

struct traffic_map {
    double cache_size, burst;
    struct traffic (*items)[ITEM_PHASES]; /* from PHASE_TRACK */
    struct traffic (*batches)[PHASES];    /* the other phases */
    double waits[PHASES], bytes[PHASES];  /* in all */
};

/* traffic.c */
/* The map is zeroed or was made from this recording. It is kept if the sizes are the same. */
void traffic_map_make(struct traffic_map *map, const struct recording *recording, double cache_size,
                      double burst);
void traffic_map_free(struct traffic_map *map);

/* Times are in nanoseconds. */
struct memory_model {
    const struct traffic_map *traffic;
    double processor_share[PHASES]; /* of a recorded cost */
    double wait[PHASES];
    double own_byte[PHASES]; /* on a path that each core has to itself... */
    double shared_byte;      /* ...or on one for which they queue */
};

/* memory.c */
/* This machine, on which the recording was made. `costs` are the phases' times in all. */
struct memory_model memory_model_here(const struct host_memory *host,
                                      const struct traffic_map *traffic,
                                      const double costs[PHASES]);
/* The latency is in nanoseconds and the bandwidth in Gb/s. What is KNOB_UNSET stays as it is. */
void memory_model_change(struct memory_model *memory, double latency, double bandwidth);

/* A thread's activity, as the shared memory sees it. One that is all 0 is idle. */
struct customer {
    double away, served; /* its time elsewhere, and in the memory if it never had to queue */
    double present;      /* the share of its time that it is served or queues */
    double time;         /* that all of it takes among the present company */
};

/* Finds `present` and `time` for each. */
void memory_queue(struct customer *customers, size_t count);

/*
 * The engine in virtual time. Its threads make the choices of src/engine, with the real schedulers,
 * and take as long as the recording says. Batches enter in the order of their arrival.
 */
#pragma once

#include "memory.h"
#include "sounder/hash.h"

/* Times are in nanoseconds. */
struct model_options {
    const struct scheduler *scheduler;
    unsigned threads;
    bool dedicated_producer;
    uint32_t reassign_threshold;
    uint32_t ring_size; /* in batches */
    unsigned hash_seed; /* for the luck of a scheduler that hashes */
    struct machine machine;
    double core_speed, matcher_speedup;
    double placing;                    /* of an item: one thread never asks the scheduler */
    const struct memory_model *memory; /* NULL if the costs are all the processor's */
};

struct model_outcome {
    double time;
    double producing, reporting, working; /* the last is summed over the workers */
    double busy, computing;               /* summed over all threads */
    double serving;                       /* of the shared memory */
};

/* model.c */
struct model_outcome model_play(const struct recording *recording,
                                const struct model_options *options);

static inline uint32_t model_flow_hash(size_t flow, unsigned seed)
{
    return (uint32_t)hash_mix(flow + 0x9e3779b97f4a7c15U * (seed + 1), 0xd1b54a32d192ed03U);
}

/* predict.c */
bool predictions_plan(struct study *study, struct error *error);
/* Fills in each prediction's forecast number `take`. `here` is NULL unless memory is modelled. */
void predictions_forecast(struct study *study, const struct recording *recording,
                          const struct memory_model *here, unsigned take);
void predictions_judge(struct study *study);

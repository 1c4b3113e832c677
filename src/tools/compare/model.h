/*
 * The engine in virtual time. Its threads make the choices of src/engine, with the real schedulers,
 * and take as long as the recording says.
 */
#pragma once

#include "recording.h"
#include "sounder/hash.h"

/* Times are in nanoseconds. */
struct model_options {
    const struct scheduler *scheduler;
    unsigned threads;
    bool dedicated_producer;
    uint32_t reassign_threshold;
    struct machine machine;
    double core_speed, matcher_speedup;
    double placing; /* of an item: one thread never asks the scheduler */
};

struct model_outcome {
    double time;
    double producing, reporting, working; /* the last is summed over the workers */
};

/* model.c */
struct model_outcome model_play(const struct recording *recording,
                                const struct model_options *options);

static inline uint32_t model_flow_hash(size_t flow)
{
    return (uint32_t)hash_mix(flow + 0x9e3779b97f4a7c15U, 0xd1b54a32d192ed03U);
}

/* predict.c */
void study_predict(struct study *study, const struct recording *recording);

/* How long the modelled machine takes over a part of a recording. */
#pragma once

#include "memory.h"
#include "model.h"

/* In nanoseconds. */
struct work {
    double processor; /* on this machine's cores */
    double waiting;   /* for memory, without a queue */
    double served;    /* by the shared memory */
};

static inline struct work work_plus(struct work work, struct work more, double times)
{
    return (struct work){work.processor + more.processor * times,
                         work.waiting + more.waiting * times, work.served + more.served * times};
}

static inline struct work work_in_memory(const struct memory_model *memory, enum phase phase,
                                         double cost, struct traffic traffic)
{
    return (struct work){cost * memory->processor_share[phase],
                         traffic.waits * memory->wait[phase] +
                             traffic.bytes * memory->own_byte[phase],
                         traffic.bytes * memory->shared_byte};
}

static inline struct work work_of_batch(const struct memory_model *memory, size_t batch,
                                        enum phase phase, double cost)
{
    return memory ? work_in_memory(memory, phase, cost, memory->traffic->batches[batch][phase])
                  : (struct work){.processor = cost};
}

static inline struct work work_of_item(const struct memory_model *memory, size_t item,
                                       enum phase phase, double cost)
{
    return memory ? work_in_memory(memory, phase, cost,
                                   memory->traffic->items[item][phase - PHASE_TRACK])
                  : (struct work){.processor = cost};
}

/* A faster matcher also waits less, as one that streams its input does. It moves the same bytes. */
static inline struct work work_of_inspecting(const struct model_options *options, size_t index,
                                             const struct recorded_item *item)
{
    struct work work = work_of_item(options->memory, index, PHASE_MATCH, item->match);
    work.processor /= options->matcher_speedup;
    work.waiting /= options->matcher_speedup;
    work = work_plus(work, work_of_item(options->memory, index, PHASE_VERIFY, item->verify), 1);
    return work_plus(work, work_of_item(options->memory, index, PHASE_REGEX, item->regex), 1);
}

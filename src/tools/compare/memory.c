/* What misses cost: on this machine, on another, and when threads queue for one memory. */
#include "memory.h"

#include <math.h>

struct memory_model memory_model_here(const struct host_memory *host,
                                      const struct traffic_map *traffic, const double costs[PHASES])
{
    struct memory_model memory = {.traffic = traffic};
    for (enum phase phase = 0; phase < PHASES; phase++) {
        /* A producer asks for a batch's headers and flows ahead, so those waits overlap. */
        double wait = phase < PHASE_TRACK ? host->overlapped_latency : host->latency;
        double byte = 8 / host->bandwidth;
        double time = traffic->waits[phase] * wait + traffic->bytes[phase] * byte;
        /* No stage waited for longer than it took. */
        double fit = time > costs[phase] ? costs[phase] / time : 1;
        memory.processor_share[phase] = costs[phase] > 0 ? fmax(1 - time / costs[phase], 0) : 1;
        memory.wait[phase] = wait * fit;
        memory.own_byte[phase] = byte * fit;
    }
    return memory;
}

void memory_model_change(struct memory_model *memory, double latency, double bandwidth)
{
    for (enum phase phase = 0; phase < PHASES; phase++) {
        memory->wait[phase] = latency == KNOB_UNSET ? memory->wait[phase] : latency;
        memory->own_byte[phase] = bandwidth == KNOB_UNSET ? memory->own_byte[phase] : 0;
    }
    memory->shared_byte = bandwidth == KNOB_UNSET ? memory->shared_byte : 8 / bandwidth;
}

/*
 * An activity has thousands of misses, too many to queue one by one. By mean value analysis, each
 * finds before it the mean number of other threads that are at the memory, and waits a turn for
 * each. That number depends on the waits in turn, so the two are iterated until they agree.
 */
void memory_queue(struct customer *customers, size_t count)
{
    enum { MOST_ROUNDS = 1000 };
    static const double SETTLED = 1e-5;
    double queue = 0, change = INFINITY;
    for (size_t i = 0; i < count; i++)
        queue += customers[i].present;
    for (unsigned round = 0; round < MOST_ROUNDS && change > SETTLED; round++) {
        change = 0;
        for (struct customer *one = customers; one < customers + count; one++) {
            double others = fmax(queue - one->present, 0), there = one->served * (1 + others);
            one->time = one->away + there;
            double present = there > 0 ? there / one->time : 0;
            change = fmax(change, fabs(present - one->present));
            one->present = present;
            queue = others + present;
        }
    }
}

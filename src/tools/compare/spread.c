/* Medians and their intervals. Run times have a long tail, so nothing here assumes a shape. */
#include <math.h>
#include <stdlib.h>

#include "measure.h"

static int by_value(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* How many values to leave out at each end. Each falls below the true median like a tossed coin. */
static size_t values_outside(size_t count)
{
    double log_chance = -(double)count * M_LN2, tail = exp(log_chance);
    for (size_t outside = 0;; outside++) {
        log_chance += log((double)(count - outside) / (double)(outside + 1));
        tail += exp(log_chance);
        if (tail > 0.025)
            return outside;
    }
}

struct spread spread_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    size_t outside = values_outside(count);
    return (struct spread){(values[(count - 1) / 2] + values[count / 2]) / 2, values[outside],
                           values[count - 1 - outside]};
}

struct spread spread_of_speeds(const struct sample *subject, const struct sample *other,
                               size_t rounds)
{
    double *ratios = must_allocate(rounds, sizeof *ratios);
    for (size_t round = 0; round < rounds; round++)
        ratios[round] = other[round].seconds / subject[round].seconds;
    struct spread spread = spread_of(ratios, rounds);
    free(ratios);
    return spread;
}

struct sample sample_typical(const struct sample *samples, size_t rounds)
{
    static const size_t figures[] = {
        offsetof(struct sample, seconds),      offsetof(struct sample, balance),
        offsetof(struct sample, flows_moved),  offsetof(struct sample, flows_spread),
        offsetof(struct sample, parcels),      offsetof(struct sample, parcels_waited),
        offsetof(struct sample, reorder_peak), offsetof(struct sample, processor_seconds),
    };
    struct sample typical = samples[0];
    double *values = must_allocate(rounds, sizeof *values);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        for (size_t round = 0; round < rounds; round++)
            memcpy(&values[round], (const char *)&samples[round] + figures[i], sizeof *values);
        double median = spread_of(values, rounds).median;
        memcpy((char *)&typical + figures[i], &median, sizeof median);
    }
    for (size_t round = 0; round < rounds; round++)
        typical.hit_memory_cap |= samples[round].hit_memory_cap;
    free(values);
    return typical;
}

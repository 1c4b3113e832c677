/* What a cache line costs when another core wrote it: write on one, move over, and read. */
#include <sched.h>
#include <stdlib.h>

#include "measure.h"
#include "sounder/clock.h"

enum { LINES = 1024, ROUNDS = 15 };

struct line {
    _Alignas(CACHE_LINE) volatile uint32_t next;
};

static bool move_to(unsigned cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

/* One cycle through all lines, in an order that no prefetcher follows. */
static void write_lines(struct line *lines)
{
    for (uint32_t i = 0; i < LINES; i++)
        lines[i].next = (i * 389 + 211) % LINES;
}

static double read_lines(const struct line *lines, bool chained)
{
    uint64_t start = clock_steady();
    for (uint32_t i = 0, next = 0; i < LINES; i++)
        next = chained ? lines[next].next : lines[i].next;
    return (double)(clock_steady() - start) / LINES;
}

static double crossing_cost(struct line *lines, const unsigned cpus[2], bool chained)
{
    double costs[ROUNDS];
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_lines(lines);
        if (!move_to(cpus[round % 2]))
            return 0;
        double far = read_lines(lines, chained), near = read_lines(lines, chained);
        costs[round] = MAX_OF(far - near, 0);
    }
    return spread_of(costs, ROUNDS).median;
}

void machine_measure_lines(struct machine *machine, const struct engine_options *options)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    /* The first and the last, since neighbours may be two threads of one core. */
    unsigned cpus[2] = {CPU_SETSIZE, 0};
    size_t candidates = options->cpu_count ? options->cpu_count : CPU_SETSIZE;
    for (unsigned i = 0; i < candidates; i++) {
        unsigned cpu = options->cpu_count ? options->cpus[i] : i;
        if (CPU_ISSET(cpu, &allowed)) {
            cpus[0] = MIN_OF(cpus[0], cpu);
            cpus[1] = MAX_OF(cpus[1], cpu);
        }
    }
    if (cpus[0] >= cpus[1])
        return;
    struct line *lines = must_allocate_aligned(LINES, sizeof *lines);
    machine->line_fetched = crossing_cost(lines, cpus, true);
    machine->line_streamed = crossing_cost(lines, cpus, false);
    free(lines);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/* What a cache line costs when another core wrote it, and what other programs take. */
#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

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

/* Writes on one core, moves over, and reads. */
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

/* A line of /proc/stat, such as "cpu3 user nice system idle iowait irq softirq steal". */
static void add_processor(struct processor_time *time, char *line, const cpu_set_t *allowed)
{
    enum { IDLE_COLUMN = 3, IOWAIT_COLUMN, COLUMNS = 8 };
    if (strncmp(line, "cpu", 3) != 0 || !isdigit((unsigned char)line[3]))
        return;
    size_t cpu = strtoul(line + 3, &line, 10);
    for (unsigned column = 0; column < COLUMNS && CPU_ISSET(cpu, allowed); column++) {
        double seconds = (double)strtoull(line, &line, 10) / (double)sysconf(_SC_CLK_TCK);
        time->all += seconds;
        time->idle += column == IDLE_COLUMN || column == IOWAIT_COLUMN ? seconds : 0;
    }
}

struct processor_time machine_processor_time(void)
{
    struct processor_time time = {.own = (double)clock() / CLOCKS_PER_SEC};
    cpu_set_t allowed;
    FILE *file = sched_getaffinity(0, sizeof allowed, &allowed) ? NULL : fopen("/proc/stat", "re");
    if (!file)
        return time;
    for (char line[256]; fgets(line, sizeof line, file);)
        add_processor(&time, line, &allowed);
    (void)fclose(file);
    return time;
}

double machine_others_share(struct processor_time before, struct processor_time after)
{
    static const double LEAST_SECONDS = 1; /* the kernel counts in hundredths */
    double all = after.all - before.all;
    double others = all - (after.idle - before.idle) - (after.own - before.own);
    return all < LEAST_SECONDS ? 0 : MAX_OF(others, 0) / all;
}

/* This machine's last cache, and how fast one core gets what is not in it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "measure.h"
#include "sounder/clock.h"

enum { USUAL_CACHE = 8 << 20, MOST_BUFFER = 512 << 20, READS = 4096, ROUNDS = 9 };
enum { MOST_CACHES = 8, HUGE_PAGE = 2 << 20 };

enum order { CHAINED, SCATTERED, SEQUENTIAL };

struct line {
    _Alignas(CACHE_LINE) volatile uint32_t next;
};

/* One cycle through a power of two of lines, in an order that no prefetcher follows. */
static uint32_t line_after(uint32_t line, uint32_t count)
{
    return (line * 1664525 + 1013904223) & (count - 1);
}

/* Nanoseconds for a line, in the quickest of several short rounds: the one not interrupted. */
static double read_lines(const struct line *lines, uint32_t count, enum order order)
{
    double least = INFINITY;
    uint32_t at = order == SCATTERED; /* so that each order meets lines of its own */
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_steady();
        for (unsigned i = 0; order == CHAINED && i < READS; i++)
            at = lines[at].next;
        for (unsigned i = 0; order == SCATTERED && i < READS; i++, at = line_after(at, count))
            (void)lines[at].next;
        for (unsigned i = 0; order == SEQUENTIAL && i < READS; i++, at = (at + 1) & (count - 1))
            (void)lines[at].next;
        least = fmin(least, (double)MAX_OF(clock_steady() - start, 1) / READS);
    }
    return least;
}

/* The kernel knows the part that one core can use. Of some processors, sysconf gives all parts. */
static double last_cache_size(void)
{
    double size = 0;
    for (unsigned index = 0; index < MOST_CACHES; index++) {
        char path[64], kilobytes[32];
        (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%u/size", index);
        FILE *file = fopen(path, "re");
        if (!file)
            continue;
        if (fgets(kilobytes, sizeof kilobytes, file))
            size = fmax(size, strtod(kilobytes, NULL) * 1024);
        (void)fclose(file);
    }
    return size > 0 ? size : USUAL_CACHE;
}

struct host_memory host_memory_measure(void)
{
    struct host_memory host = {.cache_size = last_cache_size(),
                               .burst = (double)sysconf(_SC_PAGESIZE)};
    uint32_t count = READS;
    while ((double)count * CACHE_LINE < fmin(4 * host.cache_size, MOST_BUFFER))
        count *= 2;
    /* On small pages each read would also walk the page tables. The trace has huge ones too. */
    uint8_t *memory = must_allocate((size_t)count * CACHE_LINE + HUGE_PAGE, 1);
    struct line *lines = (void *)(memory + -(uintptr_t)memory % HUGE_PAGE);
    madvise(lines, count * sizeof *lines, MADV_HUGEPAGE);
    for (uint32_t i = 0; i < count; i++)
        lines[i].next = line_after(i, count);
    host.bandwidth = 8 * CACHE_LINE / read_lines(lines, count, SEQUENTIAL);
    host.latency = read_lines(lines, count, CHAINED);
    host.overlapped_latency = read_lines(lines, count, SCATTERED);
    free(memory);
    return host;
}

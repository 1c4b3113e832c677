#include "mapping.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEP = 4 << 20,            /* whole pages, also where they are huge */
    FORGOTTEN_STEP = 4 * STEP, /* each interrupts the other cores */
    SMALLEST_PAGE = 4 << 10,
    FAULT_AROUND = 64 << 10, /* what the kernel usually maps at one fault */
};

struct mapping *mapping_new(int descriptor, uint64_t size)
{
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return NULL;
    /* A writer raises a signal. This one is ignored, and mapping_prepare asks instead. */
    bool leased = !fcntl(own, F_SETSIG, SIGURG) && !fcntl(own, F_SETLEASE, F_RDLCK);
    struct stat status;
    void *bytes = leased && !fstat(own, &status) && (uint64_t)status.st_size >= size
                      ? mmap(NULL, size, PROT_READ, MAP_SHARED, own, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        (void)fcntl(own, F_SETLEASE, F_UNLCK);
        close(own);
        return NULL;
    }
    struct mapping *mapping = must_allocate(1, sizeof *mapping);
    *mapping = (struct mapping){.bytes = bytes, .size = size, .users = 1, .descriptor = own};
    return mapping;
}

static int advise(const struct mapping *mapping, uint64_t start, uint64_t end, int advice)
{
    return madvise((void *)(mapping->bytes + start), end - start, advice);
}

static bool is_cached(const struct mapping *mapping, uint64_t start, uint64_t end)
{
    uint8_t pages[STEP / SMALLEST_PAGE], all = 1;
    memset(pages, 1, sizeof pages);
    if (mincore((void *)(mapping->bytes + start), end - start, pages))
        return false;
    for (size_t i = 0; i < sizeof pages; i++)
        all &= pages[i];
    return all;
}

/* Touching costs a third of asking, but would turn a disk's error into a signal. */
static bool bring_in(const struct mapping *mapping, uint64_t start, uint64_t end)
{
    if (!is_cached(mapping, start, end))
        return !advise(mapping, start, end, MADV_POPULATE_READ);
    for (uint64_t at = start; at < end; at += FAULT_AROUND)
        (void)*(const volatile uint8_t *)(mapping->bytes + at);
    return true;
}

bool mapping_prepare(struct mapping *mapping, uint64_t start, uint64_t end)
{
    if (fcntl(mapping->descriptor, F_GETLEASE) != F_RDLCK)
        return false;
    for (start = MAX_OF(mapping->ready, start / STEP * STEP); start < end; start += STEP) {
        mapping->ready = MIN_OF(start + STEP, mapping->size);
        if (!bring_in(mapping, start, mapping->ready))
            return false;
    }
    return true;
}

void mapping_forget_before(struct mapping *mapping, uint64_t offset)
{
    uint64_t end = offset / FORGOTTEN_STEP * FORGOTTEN_STEP;
    if (end <= mapping->forgotten)
        return;
    (void)advise(mapping, mapping->forgotten, end, MADV_DONTNEED);
    mapping->forgotten = end;
}

void mapping_drop(struct mapping *mapping)
{
    if (!mapping || --mapping->users)
        return;
    munmap((void *)mapping->bytes, mapping->size);
    (void)fcntl(mapping->descriptor, F_SETLEASE, F_UNLCK);
    close(mapping->descriptor);
    free(mapping);
}

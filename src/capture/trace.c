/* A capture in memory, and the source that plays it. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "batch.h"
#include "loop.h"

enum { SLAB_BYTES = 64 << 20 };

struct trace {
    ARRAY_OF(struct frame) frames;
    ARRAY_OF(size_t) block_ends; /* indexes into the frames */
    ARRAY_OF(uint8_t *) slabs;
    uint8_t *unused; /* of the last slab */
    size_t room;
    uint64_t bytes;
    struct time_span span;
    struct counters counters;
};

/* Or each few frames would cost a walk of the page tables, which no other source pays. */
static void advise_huge_pages(uint8_t *memory, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    madvise(memory + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
}

static void keep_frame(struct trace *trace, const struct frame *frame)
{
    if (!trace->unused || frame->length > trace->room) {
        trace->room = MAX_OF(frame->length, SLAB_BYTES);
        trace->unused = must_resize(NULL, 1, trace->room);
        advise_huge_pages(trace->unused, trace->room);
        *ARRAY_PUSH(&trace->slabs) = trace->unused;
    }
    struct frame *kept = ARRAY_PUSH(&trace->frames);
    *kept = *frame;
    kept->data = memcpy(trace->unused, frame->data, frame->length);
    trace->unused += frame->length;
    trace->room -= frame->length;
    trace->bytes += frame->length;
}

static void cut_into_blocks(struct trace *trace)
{
    size_t frames = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < trace->frames.count; i++) {
        bytes += trace->frames.items[i].length;
        if (++frames == BLOCK_MAX_FRAMES || bytes >= BLOCK_BYTES || i + 1 == trace->frames.count) {
            *ARRAY_PUSH(&trace->block_ends) = i + 1;
            frames = bytes = 0;
        }
    }
}

static bool keep_all(struct trace *trace, struct capture *capture, struct error *error)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = memory / 4 * 3;
    while (trace->bytes + trace->frames.count * sizeof(struct frame) <= limit) {
        struct capture_block *block = NULL;
        enum capture_status status = capture->source->next(capture, true, &block, error);
        if (status == CAPTURE_IDLE)
            continue;
        if (status != CAPTURE_BLOCK)
            return status == CAPTURE_END;
        for (size_t i = 0; i < block->count; i++)
            keep_frame(trace, &block->frames[i]);
        capture->source->release(capture, block);
    }
    return error_set(error,
                     "the capture needs over %" PRIu64 " MB, three quarters of this machine's "
                     "memory; use a part of it, or replay it without preloading",
                     limit >> 20);
}

struct trace *trace_load(struct capture *capture, struct error *error)
{
    struct trace *trace = must_allocate(1, sizeof *trace);
    if (!keep_all(trace, capture, error)) {
        trace_free(trace);
        return NULL;
    }
    cut_into_blocks(trace);
    time_span_cover(&trace->span, trace->frames.items, trace->frames.count);
    counters_add_all(&trace->counters, &capture->counters);
    return trace;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->slabs.count; i++)
        free(trace->slabs.items[i]);
    free(trace->slabs.items);
    free(trace->block_ends.items);
    free(trace->frames.items);
    free(trace);
}

uint64_t trace_packets(const struct trace *trace)
{
    return trace->frames.count;
}

uint64_t trace_bytes(const struct trace *trace)
{
    return trace->bytes;
}

struct replay_block {
    struct capture_block block;
    struct replay_block *next_spare;
    struct frame shifted[BLOCK_MAX_FRAMES]; /* used from the second round on */
};

struct replay {
    struct capture capture;
    const struct trace *trace;
    uint64_t blocks_in_all;
    _Atomic uint64_t blocks_given;
    struct replay_block *spare;
};

/* Reading a file leaves the frames in the cache. Do as much for their headers, with loads, since
 * a processor drops prefetches that come this fast. */
static void replay_load(struct capture *capture, struct capture_block *block)
{
    (void)capture;
    for (const struct frame *frame = block->frames; frame < block->frames + block->count; frame++) {
        const volatile uint8_t *bytes = frame->data;
        if (frame->length) {
            (void)bytes[0];
            (void)bytes[MIN_OF(frame->length - 1, CACHE_LINE)];
        }
    }
}

static enum capture_status replay_next(struct capture *capture, bool wait,
                                       struct capture_block **block, struct error *error)
{
    (void)wait;
    (void)error;
    struct replay *replay = (struct replay *)capture;
    const struct trace *trace = replay->trace;
    uint64_t given = atomic_load_explicit(&replay->blocks_given, memory_order_relaxed);
    if (given == replay->blocks_in_all)
        return CAPTURE_END;
    atomic_store_explicit(&replay->blocks_given, given + 1, memory_order_relaxed);

    struct replay_block *fresh = replay->spare ? replay->spare : must_allocate(1, sizeof *fresh);
    replay->spare = fresh->next_spare;
    size_t index = given % trace->block_ends.count;
    unsigned round = (unsigned)(given / trace->block_ends.count);
    size_t start = index ? trace->block_ends.items[index - 1] : 0;
    size_t count = trace->block_ends.items[index] - start;
    fresh->block = (struct capture_block){trace->frames.items + start, count};
    if (round) {
        fresh->block.frames =
            memcpy(fresh->shifted, fresh->block.frames, count * sizeof(struct frame));
        loop_shift(&trace->span, round, fresh->shifted, count);
    }
    *block = &fresh->block;
    return CAPTURE_BLOCK;
}

static void replay_release(struct capture *capture, struct capture_block *block)
{
    struct replay *replay = (struct replay *)capture;
    struct replay_block *used = (struct replay_block *)block;
    used->next_spare = replay->spare;
    replay->spare = used;
}

static struct capture_progress replay_progress(const struct capture *capture)
{
    const struct replay *replay = (const struct replay *)capture;
    uint64_t bytes_per_block = replay->trace->bytes / MAX_OF(replay->trace->block_ends.count, 1);
    return (struct capture_progress){
        .done = atomic_load_explicit(&replay->blocks_given, memory_order_relaxed) * bytes_per_block,
        .total = replay->blocks_in_all * bytes_per_block,
    };
}

static void replay_close(struct capture *capture)
{
    struct replay *replay = (struct replay *)capture;
    while (replay->spare) {
        struct replay_block *block = replay->spare;
        replay->spare = block->next_spare;
        free(block);
    }
    free(replay);
}

static const struct capture_source replay_source = {
    .name = "memory",
    .help = "a capture loaded beforehand",
    .next = replay_next,
    .reserve = replay_next,
    .load = replay_load,
    .release = replay_release,
    .progress = replay_progress,
    .close = replay_close,
};

struct capture *capture_from_trace(const struct trace *trace, unsigned loops)
{
    struct replay *replay = must_allocate(1, sizeof *replay);
    replay->capture.source = &replay_source;
    replay->trace = trace;
    replay->blocks_in_all = (uint64_t)trace->block_ends.count * MAX_OF(loops, 1);
    counters_add_all(&replay->capture.counters, &trace->counters);
    return &replay->capture;
}

/*
 * Memory whose amount traffic decides. A budget is a cap that all threads share. Each thread has a
 * pool on it that keeps freed blocks by size, so the common path calls no allocator and no atomic.
 * Those spare blocks stay charged. A block may be given back to any pool of the same budget, since
 * flows move between threads.
 */
#pragma once

#include <stdatomic.h>

#include "sounder/slice.h"

struct budget {
    _Atomic size_t used;
    _Atomic size_t limit; /* the control socket can change it */
};

#define NO_BUDGET_LIMIT (SIZE_MAX / 2)

/* In bytes, for display. A limit of 0 is none. */
struct memory_use {
    uint64_t used, limit;
};

static inline bool budget_exceeds(const struct budget *budget, unsigned eighths)
{
    return atomic_load_explicit(&budget->used, memory_order_relaxed) > budget->limit / 8 * eighths;
}

enum { POOL_CLASSES = 27 };

struct pool {
    struct budget *budget;
    size_t credit;     /* charged to the budget and not handed out */
    size_t spare_room; /* how many more bytes of spare blocks it may keep */
    struct pool_class {
        void *first;
        size_t bytes;
    } spare[POOL_CLASSES];
};

/* One of `count` pools on a budget. Together they keep at most a sixteenth of it spare. */
static inline struct pool pool_on(struct budget *budget, unsigned count)
{
    return (struct pool){.budget = budget, .spare_room = budget->limit / 16 / count};
}

/* NULL at the cap: the caller counts that and carries on. */
void *pool_take(struct pool *pool, size_t size);
void *pool_zeroed(struct pool *pool, size_t size);
/* `size` is the one asked for. Accepts NULL. */
void pool_give(struct pool *pool, void *block, size_t size);
/* Takes a block off the budget. The caller frees it with free(), on any thread. */
void pool_release(struct pool *pool, void *block, size_t size);
/* The size that a request for `size` really gets. */
size_t pool_rounded(size_t size);
void pool_drain(struct pool *pool);

/* Growing bytes from a pool. Start it zeroed. */
struct bytes {
    uint8_t *data;
    uint32_t length, capacity;
};

/* Room for `room` more bytes, or NULL at the cap. The caller writes them and adds to `length`. */
uint8_t *bytes_reserve(struct bytes *bytes, struct pool *pool, size_t room);
bool bytes_add(struct bytes *bytes, struct pool *pool, struct slice more);
void bytes_drop_front(struct bytes *bytes, size_t count);
void bytes_free(struct bytes *bytes, struct pool *pool);

static inline struct slice bytes_slice(const struct bytes *bytes)
{
    return slice_of(bytes->data, bytes->length);
}

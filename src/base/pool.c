#include "sounder/pool.h"

#include <stdlib.h>

#include "sanitizer.h"
#include "sounder/check.h"

/* Classes are 32, 48, 64, 96, 128... bytes: powers of two and the halves between them. */
enum { SMALLEST_SHIFT = 5, SPARE_PER_CLASS = 512 << 10, CREDIT_STEP = 64 << 10 };

static unsigned class_of(size_t size)
{
    if (size <= 1 << SMALLEST_SHIFT)
        return 0;
    unsigned shift = 63 - (unsigned)__builtin_clzll(size - 1);
    return 2 * (shift - SMALLEST_SHIFT) + 1 + (unsigned)((size - 1) >> (shift - 1) & 1);
}

static size_t class_size(unsigned rank)
{
    return (size_t)(2 + rank % 2) << (rank / 2 + SMALLEST_SHIFT - 1);
}

size_t pool_rounded(size_t size)
{
    return class_size(class_of(size));
}

/* glibc extends a thread's heap by what one request lacks, with a system call each time. */
static void extend_heap(void)
{
    void *volatile ahead = malloc(CREDIT_STEP);
    free(ahead);
}

static bool charge(struct pool *pool, size_t size)
{
    if (size > pool->credit) {
        size_t step = size + CREDIT_STEP;
        size_t used = atomic_fetch_add_explicit(&pool->budget->used, step, memory_order_relaxed);
        if (used + size > pool->budget->limit) {
            atomic_fetch_sub_explicit(&pool->budget->used, step, memory_order_relaxed);
            return false;
        }
        pool->credit += step;
        extend_heap();
    }
    pool->credit -= size;
    return true;
}

static void refund(struct pool *pool, size_t size)
{
    pool->credit += size;
    if (pool->credit > 4 * (size_t)CREDIT_STEP) {
        atomic_fetch_sub_explicit(&pool->budget->used, pool->credit - CREDIT_STEP,
                                  memory_order_relaxed);
        pool->credit = CREDIT_STEP;
    }
}

static void *take_spare(struct pool *pool, unsigned rank)
{
    struct pool_class *spare = &pool->spare[rank];
    void *block = spare->first;
    ALLOW_ACCESS(block, class_size(rank));
    memcpy(&spare->first, block, sizeof spare->first);
    spare->bytes -= class_size(rank);
    pool->spare_room += class_size(rank);
    return block;
}

/* False if there were none. */
static bool free_spares(struct pool *pool)
{
    size_t room = pool->spare_room;
    for (unsigned rank = 0; rank < POOL_CLASSES; rank++)
        while (pool->spare[rank].first)
            free(take_spare(pool, rank));
    refund(pool, pool->spare_room - room);
    return pool->spare_room != room;
}

static void *take_fresh(struct pool *pool, size_t size)
{
    while (!charge(pool, size))
        if (!free_spares(pool))
            return NULL;
    void *block = malloc(size);
    if (!block)
        refund(pool, size);
    return block;
}

void *pool_take(struct pool *pool, size_t size)
{
    unsigned rank = class_of(size);
    size_t rounded = class_size(rank);
    bool has_spare = rank < POOL_CLASSES && pool->spare[rank].first;
    uint8_t *block = has_spare ? take_spare(pool, rank) : take_fresh(pool, rounded);
    if (block)
        FORBID_ACCESS(block + size, rounded - size);
    return block;
}

void *pool_zeroed(struct pool *pool, size_t size)
{
    void *block = pool_take(pool, size);
    return block ? memset(block, 0, size) : NULL;
}

void pool_give(struct pool *pool, void *block, size_t size)
{
    if (!block)
        return;
    unsigned rank = class_of(size);
    size_t rounded = class_size(rank);
    ALLOW_ACCESS(block, rounded);
    if (rank >= POOL_CLASSES || pool->spare[rank].bytes >= SPARE_PER_CLASS ||
        rounded > pool->spare_room) {
        refund(pool, rounded);
        free(block);
        return;
    }
    struct pool_class *spare = &pool->spare[rank];
    memcpy(block, &spare->first, sizeof spare->first);
    spare->first = block;
    spare->bytes += rounded;
    pool->spare_room -= rounded;
    FORBID_ACCESS(block, rounded);
}

void pool_release(struct pool *pool, void *block, size_t size)
{
    if (block)
        refund(pool, pool_rounded(size));
}

void pool_drain(struct pool *pool)
{
    free_spares(pool);
    atomic_fetch_sub_explicit(&pool->budget->used, pool->credit, memory_order_relaxed);
    pool->credit = 0;
}

uint8_t *bytes_reserve(struct bytes *bytes, struct pool *pool, size_t room)
{
    if (bytes->data && room <= bytes->capacity - bytes->length)
        return bytes->data + bytes->length;
    if (room > INT32_MAX / 2 || bytes->length > INT32_MAX / 2)
        return NULL;
    size_t capacity = pool_rounded(MAX_OF(bytes->length + room, 2 * (size_t)bytes->length));
    uint8_t *data = pool_take(pool, capacity);
    if (!data)
        return NULL;
    if (bytes->data)
        memcpy(data, bytes->data, bytes->length);
    pool_give(pool, bytes->data, bytes->capacity);
    bytes->data = data;
    bytes->capacity = (uint32_t)capacity;
    return data + bytes->length;
}

bool bytes_add(struct bytes *bytes, struct pool *pool, struct slice more)
{
    if (!more.length)
        return true;
    uint8_t *end = bytes_reserve(bytes, pool, more.length);
    if (!end)
        return false;
    memcpy(end, more.data, more.length);
    bytes->length += (uint32_t)more.length;
    return true;
}

void bytes_drop_front(struct bytes *bytes, size_t count)
{
    struct slice kept = slice_from(bytes_slice(bytes), count);
    if (kept.length)
        memmove(bytes->data, kept.data, kept.length);
    bytes->length = (uint32_t)kept.length;
}

void bytes_free(struct bytes *bytes, struct pool *pool)
{
    pool_give(pool, bytes->data, bytes->capacity);
    *bytes = (struct bytes){0};
}

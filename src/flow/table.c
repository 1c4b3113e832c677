#include "table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    FIRST_SLOTS = 1 << 18, /* of all tables: a huge page */
    FEWEST_FLOWS = 64,
    /* Removed flows that batches may still refer to. Only what is used becomes resident. */
    MOST_IN_FLIGHT = 1 << 22,
    MOST_FLOWS = (1 << PLACE_BITS) / 8 * 7 - MOST_IN_FLIGHT,
    KEPT_PLACES = 4096, /* of removed flows, by each table */
    PLACES_OF_A_HUGE_PAGE = (2 << 20) / sizeof(struct flow),
};

/* Flows are visited at random, so huge pages save most of the TLB misses and page faults. */
static void *map_zeroed(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static size_t index_size(const struct flow_table *table)
{
    return ((size_t)table->mask + 1) * sizeof *table->slots;
}

static bool cannot_reserve(struct error *error)
{
    return error_set(error, "cannot reserve memory for flows: %s; lower flow.memcap",
                     strerror(errno));
}

static uint32_t flows_within(uint64_t memory_cap)
{
    return (uint32_t)MIN_OF(MAX_OF(memory_cap / BYTES_PER_FLOW, FEWEST_FLOWS), MOST_FLOWS);
}

bool flow_store_limit(struct flow_store *store, uint64_t memory_cap)
{
    if (flows_within(memory_cap) > store->first_limit)
        return false;
    store->limit = flows_within(memory_cap);
    store->memory_cap = memory_cap;
    return true;
}

static uint32_t places_for(uint32_t limit)
{
    return limit + limit / 8 + MOST_IN_FLIGHT;
}

void flow_store_reserve(struct flow_store *store, uint64_t memory_cap)
{
    uint32_t limit = flows_within(memory_cap);
    struct flow *flows =
        limit > store->first_limit ? map_zeroed(places_for(limit) * sizeof *flows) : NULL;
    if (!flows)
        return;
    munmap(store->flows, store->reserved * sizeof *flows);
    store->flows = flows;
    store->reserved = places_for(limit);
    store->first_limit = limit;
}

bool flow_store_init(struct flow_store *store, uint64_t memory_cap, unsigned tables,
                     struct error *error)
{
    uint32_t limit = flows_within(memory_cap);
    *store = (struct flow_store){
        .first_limit = limit,
        .limit = limit,
        .memory_cap = memory_cap,
        .reserved = places_for(limit),
        .tables = tables,
        .used = 1,
        .resident = PLACES_OF_A_HUGE_PAGE,
    };
    pthread_mutex_init(&store->lock, NULL);
    for (size_t i = 0; i < COUNT_OF(store->seeds); i++)
        store->seeds[i] = hash_random_seed();
    store->flows = map_zeroed(store->reserved * sizeof *store->flows);
    return store->flows || cannot_reserve(error);
}

void flow_store_destroy(struct flow_store *store)
{
    if (!store->flows)
        return;
    munmap(store->flows, store->reserved * sizeof *store->flows);
    free(store->spare.items);
    pthread_mutex_destroy(&store->lock);
}

void flow_store_look_ahead(struct flow_store *store)
{
    uint32_t resident = atomic_load_explicit(&store->resident, memory_order_relaxed);
    uint32_t used = atomic_load_explicit(&store->used, memory_order_relaxed);
    uint32_t end = resident + PLACES_OF_A_HUGE_PAGE;
    /* A store that has grown far is likely to go on, and many batches may be on their way to it. */
    uint32_t lead = MIN_OF(used / 4, store->tables * BLOCK_MAX_FRAMES * 2);
    if (used + lead > resident && end <= store->reserved &&
        atomic_compare_exchange_strong_explicit(&store->resident, &resident, end,
                                                memory_order_relaxed, memory_order_relaxed))
        madvise(store->flows + resident, PLACES_OF_A_HUGE_PAGE * sizeof *store->flows,
                MADV_POPULATE_WRITE); /* before Linux 5.14 this fails, and the first use faults */
}

bool flow_table_init(struct flow_table *table, struct flow_store *store, struct error *error)
{
    *table = (struct flow_table){.store = store,
                                 .flows = store->flows,
                                 .mask = FIRST_SLOTS / store->tables - 1,
                                 .limit = store->limit};
    while (table->mask / 4 > table->limit)
        table->mask /= 2;
    table->slots = map_zeroed(index_size(table));
    return table->slots || cannot_reserve(error);
}

void flow_table_destroy(struct flow_table *table)
{
    if (table->slots)
        munmap(table->slots, index_size(table));
    free(table->removed.items);
}

static void index_insert(struct flow_slot *slots, uint32_t mask, struct flow_slot slot)
{
    uint32_t at = slot.hash & mask;
    while (slots[at].flow)
        at = (at + 1) & mask;
    slots[at] = slot;
}

static void grow_index(struct flow_table *table)
{
    struct flow_slot *slots = map_zeroed(2 * index_size(table));
    if (!slots) {
        table->limit = table->count; /* from now on, flows are evicted to make room */
        return;
    }
    uint32_t mask = 2 * table->mask + 1;
    for (uint32_t at = 0; at <= table->mask; at++)
        if (table->slots[at].flow)
            index_insert(slots, mask, table->slots[at]);
    munmap(table->slots, index_size(table));
    table->slots = slots;
    table->mask = mask;
}

/* The place of the oldest removed flow, if no batch refers to it; or 0. */
static uint32_t take_removed(struct flow_table *table, uint64_t retired)
{
    if (table->removed.head == table->removed.tail)
        return 0;
    struct removal oldest =
        table->removed.items[table->removed.head & (table->removed.capacity - 1)];
    if ((uint32_t)(oldest.batch - retired) < MOST_BATCHES)
        return 0;
    table->removed.head++;
    return oldest.flow;
}

static void refill(struct flow_table *table)
{
    struct flow_store *store = table->store;
    uint32_t count = 0;
    pthread_mutex_lock(&store->lock);
    while (count < FRESH_PLACES && store->spare.count)
        table->fresh[count++] = store->spare.items[--store->spare.count];
    uint32_t used = atomic_load_explicit(&store->used, memory_order_relaxed);
    while (count < FRESH_PLACES && used < store->reserved)
        table->fresh[count++] = used++;
    atomic_store_explicit(&store->used, used, memory_order_relaxed);
    pthread_mutex_unlock(&store->lock);
    table->next_fresh = 0;
    table->fresh_count = count;
}

static uint32_t take_fresh(struct flow_table *table)
{
    enum { AHEAD = 16 };
    if (UNLIKELY(table->next_fresh == table->fresh_count))
        refill(table);
    if (table->next_fresh + AHEAD < table->fresh_count)
        __builtin_prefetch(&table->flows[table->fresh[table->next_fresh + AHEAD]], 1);
    return table->fresh_count ? table->fresh[table->next_fresh++] : 0;
}

void flow_table_return_places(struct flow_table *table, uint64_t retired)
{
    struct flow_store *store = table->store;
    if (store->tables == 1 || table->removed.tail - table->removed.head < 2 * (size_t)KEPT_PLACES)
        return;
    pthread_mutex_lock(&store->lock);
    for (size_t left = KEPT_PLACES; left; left--) {
        uint32_t place = take_removed(table, retired);
        if (!place)
            break;
        *ARRAY_PUSH(&store->spare) = place;
    }
    pthread_mutex_unlock(&store->lock);
}

struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, uint32_t hash,
                            uint64_t retired)
{
    uint32_t index = take_removed(table, retired);
    if (!index)
        index = take_fresh(table);
    if (UNLIKELY(!index))
        return NULL;
    index_insert(table->slots, table->mask, (struct flow_slot){hash, index});
    if (++table->count > table->mask / 2)
        grow_index(table);
    table->flows[index].key = *key;
    return &table->flows[index];
}

static void note_removal(struct flow_table *table, struct removal removal)
{
    __typeof__(table->removed) *ring = &table->removed;
    if (UNLIKELY(ring->tail - ring->head == ring->capacity)) {
        size_t old = ring->capacity;
        ring->items = array_grow(ring->items, &ring->capacity, sizeof *ring->items);
        for (size_t at = ring->head; at < ring->tail; at++)
            ring->items[at & (ring->capacity - 1)] = ring->items[at & (old - 1)];
    }
    ring->items[ring->tail++ & (ring->capacity - 1)] = removal;
}

void flow_table_remove(struct flow_table *table, struct flow *flow, uint64_t batch)
{
    uint32_t index = (uint32_t)(flow - table->flows), mask = table->mask;
    uint32_t hole = flow_hash(table->store, &flow->key) & mask;
    while (table->slots[hole].flow != index)
        hole = (hole + 1) & mask;
    /* Later entries move back over the hole, so that look-ups need no tombstones. */
    for (uint32_t at = (hole + 1) & mask; table->slots[at].flow; at = (at + 1) & mask) {
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].flow = 0;
    table->count--;
    note_removal(table, (struct removal){index, (uint32_t)batch});
}

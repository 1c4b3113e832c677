#include "table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    FIRST_SLOTS = 1 << 18, /* a huge page */
    FEWEST_FLOWS = 64,
    MOST_FLOWS = 1 << 28,
    /* With its part of the index and of the expiry queues. */
    BYTES_PER_FLOW = sizeof(struct flow) + 32,
    /* Removed flows that batches may still refer to. Only what is used becomes resident. */
    MOST_IN_FLIGHT = 1 << 21,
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

bool flow_table_init(struct flow_table *table, uint64_t memory_cap, struct error *error)
{
    uint64_t limit = MIN_OF(MAX_OF(memory_cap / BYTES_PER_FLOW, FEWEST_FLOWS), MOST_FLOWS);
    *table = (struct flow_table){
        .mask = FIRST_SLOTS - 1,
        .limit = (uint32_t)limit,
        .used = 1,
        .reserved = (uint32_t)limit + MOST_IN_FLIGHT,
    };
    while (table->mask / 4 > table->limit)
        table->mask /= 2;
    for (size_t i = 0; i < COUNT_OF(table->seeds); i++)
        table->seeds[i] = hash_random_seed();
    table->flows = map_zeroed(table->reserved * sizeof *table->flows);
    table->slots = map_zeroed(index_size(table));
    return (table->flows && table->slots) ||
           error_set(error, "cannot reserve memory for flows: %s; lower flow.memcap",
                     strerror(errno));
}

void flow_table_destroy(struct flow_table *table)
{
    if (table->flows)
        munmap(table->flows, table->reserved * sizeof *table->flows);
    if (table->slots)
        munmap(table->slots, index_size(table));
    free(table->removed.tickets);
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

struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, uint32_t hash,
                            uint64_t retired)
{
    const struct flow_ticket *oldest = flow_queue_peek(&table->removed, 0);
    /* A ticket has the low half of its batch's number, and may be of any age. */
    bool reusable = oldest && (uint32_t)(oldest->due - retired) >= MOST_BATCHES;
    uint32_t index = reusable ? flow_queue_pop(&table->removed) : table->used++;
    INVARIANT(index < table->reserved);
    index_insert(table->slots, table->mask, (struct flow_slot){hash, index});
    if (++table->count > table->mask / 2)
        grow_index(table);
    table->flows[index].key = *key;
    return &table->flows[index];
}

void flow_table_remove(struct flow_table *table, struct flow *flow, uint64_t batch)
{
    uint32_t index = (uint32_t)(flow - table->flows), mask = table->mask;
    uint32_t hole = flow_table_hash(table, &flow->key) & mask;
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
    flow_queue_push(&table->removed, index, (uint32_t)batch);
}

void flow_queue_push(struct flow_queue *queue, uint32_t flow, uint32_t due)
{
    if (UNLIKELY(queue->tail - queue->head == queue->capacity)) {
        size_t old = queue->capacity;
        queue->tickets = array_grow(queue->tickets, &queue->capacity, sizeof *queue->tickets);
        for (size_t at = queue->head; at < queue->tail; at++)
            queue->tickets[at & (queue->capacity - 1)] = queue->tickets[at & (old - 1)];
    }
    queue->tickets[queue->tail++ & (queue->capacity - 1)] = (struct flow_ticket){flow, due};
}

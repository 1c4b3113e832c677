/*
 * The order in which flows are looked at again: by the second in which they are due, and then by
 * the number of their first packet. Neither depends on the shard that holds them.
 */
#pragma once

#include "table.h"

enum { REVISIT_SECONDS = 8 }; /* so a flow ends or wakes this late at most */

/* A ticket has a flow's place in its low bits, and above them the low bits of that number. */
static inline uint64_t ticket_for(uint64_t birth, uint32_t place)
{
    return birth << PLACE_BITS | place;
}

static inline uint32_t ticket_place(uint64_t ticket)
{
    return ticket & ((1U << PLACE_BITS) - 1);
}

struct visit {
    uint64_t ticket;
    uint32_t due;
};

static const struct visit VISIT_NEVER = {UINT64_MAX, UINT32_MAX};

static inline bool visit_precedes(struct visit a, struct visit b)
{
    return a.due != b.due ? a.due < b.due : a.ticket < b.ticket;
}

/* The flows that are due in one second. It is never empty. */
struct cohort {
    ARRAY_OF(uint64_t) tickets;
    size_t head;
    uint32_t due;
    bool unsorted;
};

/* Start it zeroed. */
struct visit_queue {
    unsigned count;
    struct cohort cohorts[REVISIT_SECONDS + 1]; /* the earliest first; one more while it ticks */
};

/* `visit.due` must not be earlier than the last one's. */
void visit_queue_push(struct visit_queue *queue, struct visit visit);
uint64_t visit_queue_pop(struct visit_queue *queue);
/* Puts the flows that are due by then in their order. Gives their number. */
size_t visit_queue_sort(struct visit_queue *queue, uint32_t until);
void visit_queue_free(struct visit_queue *queue);

/* VISIT_NEVER if it is empty. */
static inline struct visit visit_queue_first(const struct visit_queue *queue)
{
    const struct cohort *first = queue->cohorts;
    return queue->count ? (struct visit){first->tickets.items[first->head], first->due}
                        : VISIT_NEVER;
}

/* The place of a flow that comes soon, or 0. */
static inline uint32_t visit_queue_ahead(const struct visit_queue *queue)
{
    const struct cohort *first = queue->cohorts;
    size_t at = first->head + 8;
    return queue->count && at < first->tickets.count ? ticket_place(first->tickets.items[at]) : 0;
}

#include "visits.h"

#include <stdlib.h>

/* Eviction takes from the cohort that it adds to, which would otherwise grow without end. */
static void drop_taken(struct cohort *cohort)
{
    cohort->tickets.count -= cohort->head;
    memmove(cohort->tickets.items, cohort->tickets.items + cohort->head,
            cohort->tickets.count * sizeof *cohort->tickets.items);
    cohort->head = 0;
}

void visit_queue_push(struct visit_queue *queue, struct visit visit)
{
    if (UNLIKELY(!queue->count || queue->cohorts[queue->count - 1].due != visit.due)) {
        INVARIANT(queue->count < COUNT_OF(queue->cohorts));
        queue->cohorts[queue->count++] = (struct cohort){.due = visit.due};
    }
    struct cohort *last = &queue->cohorts[queue->count - 1];
    if (LIKELY(last->tickets.count)) {
        last->unsorted |= visit.ticket < last->tickets.items[last->tickets.count - 1];
        if (UNLIKELY(last->head > last->tickets.capacity / 2))
            drop_taken(last);
    }
    *ARRAY_PUSH(&last->tickets) = visit.ticket;
}

uint64_t visit_queue_pop(struct visit_queue *queue)
{
    INVARIANT(queue->count);
    struct cohort *first = queue->cohorts;
    uint64_t ticket = first->tickets.items[first->head++];
    if (UNLIKELY(first->head == first->tickets.count)) {
        free(first->tickets.items);
        memmove(first, first + 1, --queue->count * sizeof *first);
    }
    return ticket;
}

static int compare_tickets(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

size_t visit_queue_sort(struct visit_queue *queue, uint32_t until)
{
    size_t total = 0;
    for (unsigned i = 0; i < queue->count && queue->cohorts[i].due <= until; i++) {
        struct cohort *cohort = &queue->cohorts[i];
        size_t count = cohort->tickets.count - cohort->head;
        /* It happens when the clock jumps, and so makes one cohort of several. */
        if (UNLIKELY(cohort->unsorted))
            qsort(cohort->tickets.items + cohort->head, count, sizeof *cohort->tickets.items,
                  compare_tickets);
        cohort->unsorted = false;
        total += count;
    }
    return total;
}

void visit_queue_free(struct visit_queue *queue)
{
    while (queue->count)
        free(queue->cohorts[--queue->count].tickets.items);
}

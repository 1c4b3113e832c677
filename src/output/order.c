/* Putting a batch's events in capture order, which needs no turn and so precedes the merge. */
#include "events.h"

/* Chains the lists that hold events behind the first, so that the merge need not visit the rest. */
static void chain_used(struct event_list *const lists[], size_t count)
{
    struct event_list *last = lists[0];
    for (size_t i = 1; i < count; i++) {
        if (lists[i]->events.count)
            last = last->next_used = lists[i];
        else
            event_list_clear(lists[i]);
    }
    last->next_used = NULL;
}

/* A counting sort, which keeps the events of one item in their sequence. */
static void sort_by_order(struct event_list *head, uint32_t greatest)
{
    head->places.count = 0;
    for (size_t order = 0; order <= greatest + (size_t)1; order++)
        *ARRAY_PUSH(&head->places) = 0;
    uint32_t *places = head->places.items;
    for (size_t i = 0; i < head->sorted.count; i++)
        places[head->sorted.items[i].order + 1]++;
    for (size_t order = 1; order <= greatest; order++)
        places[order] += places[order - 1];
    for (const struct event_list *list = head; list; list = list->next_used) {
        for (size_t at = 0; at < list->events.count; at++) {
            const struct event *event = &list->events.items[at];
            head->sorted.items[places[event->order]++] = (struct queued_event){event->order, event};
        }
    }
}

void outputs_order(struct event_list *const lists[], size_t count)
{
    struct event_list *head = lists[0];
    uint32_t greatest = 0;
    bool in_order = true;
    chain_used(lists, count);
    head->sorted.count = 0;
    for (const struct event_list *list = head; list; list = list->next_used) {
        for (size_t at = 0; at < list->events.count; at++) {
            const struct event *event = &list->events.items[at];
            in_order &= greatest <= event->order;
            greatest = MAX_OF(greatest, event->order);
            *ARRAY_PUSH(&head->sorted) = (struct queued_event){event->order, event};
        }
    }
    if (!in_order)
        sort_by_order(head, greatest);
    head->is_sorted = true;
}

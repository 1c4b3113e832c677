#include "sounder/reorder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "sounder/check.h"

struct reorder_buffer {
    pthread_mutex_t lock; /* taken a few times for each parcel, never for a packet */
    struct reorder_slot *head, *tail;
    bool committing;
    _Atomic size_t out; /* appended and not yet committed; written under the lock */
};

struct reorder_buffer *reorder_new(void)
{
    struct reorder_buffer *buffer = must_allocate(1, sizeof *buffer);
    pthread_mutex_init(&buffer->lock, NULL);
    return buffer;
}

void reorder_free(struct reorder_buffer *buffer)
{
    if (!buffer)
        return;
    /* The last committer may not have let go of the lock yet. */
    pthread_mutex_lock(&buffer->lock);
    pthread_mutex_unlock(&buffer->lock);
    pthread_mutex_destroy(&buffer->lock);
    free(buffer);
}

bool reorder_idle(const struct reorder_buffer *buffer)
{
    /* Pairs with the decrement after each commit. */
    return atomic_load_explicit(&buffer->out, memory_order_acquire) == 0;
}

size_t reorder_append(struct reorder_buffer *buffer, struct reorder_slot *slot)
{
    slot->next = NULL;
    slot->done = false;
    pthread_mutex_lock(&buffer->lock);
    *(buffer->head ? &buffer->tail->next : &buffer->head) = slot;
    buffer->tail = slot;
    size_t out = atomic_fetch_add_explicit(&buffer->out, 1, memory_order_relaxed) + 1;
    pthread_mutex_unlock(&buffer->lock);
    return out;
}

bool reorder_complete(struct reorder_buffer *buffer, struct reorder_slot *slot,
                      void (*commit)(struct reorder_slot *slot, void *context), void *context)
{
    pthread_mutex_lock(&buffer->lock);
    slot->done = true;
    bool waits = buffer->committing || buffer->head != slot, ended = false;
    while (!waits && buffer->head && buffer->head->done) {
        struct reorder_slot *head = buffer->head;
        buffer->head = head->next;
        ended = head->last;
        buffer->committing = true;
        pthread_mutex_unlock(&buffer->lock);
        commit(head, context);
        pthread_mutex_lock(&buffer->lock);
        buffer->committing = false;
        atomic_fetch_sub_explicit(&buffer->out, 1, memory_order_release);
    }
    pthread_mutex_unlock(&buffer->lock);
    if (ended)
        reorder_free(buffer);
    return waits;
}

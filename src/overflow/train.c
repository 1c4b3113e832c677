#include "train.h"

static unsigned size_class(const struct envelope *envelope)
{
    enum { BARE = 128, SHORT = 512 };
    return (envelope_size(envelope) > BARE ? 1U : 0U) + (envelope_size(envelope) > SHORT);
}

void waves_add(struct waves *waves, struct queued_envelope *envelope, uint32_t pair_hash)
{
    uint16_t *wave = &waves->last_of_pair[pair_hash % PAIR_BUCKETS];
    while (*wave % SIZE_CLASSES != size_class(&envelope->envelope))
        ++*wave;
    INVARIANT(*wave < COUNT_OF(waves->queues));
    envelope_queue_add(&waves->queues[*wave], envelope);
    waves->count = MAX_OF(waves->count, *wave + (size_t)1);
}

struct queued_envelope *waves_drain(struct waves *waves)
{
    struct queued_envelope *first = NULL;
    for (; waves->count; waves->count--) {
        struct envelope_queue *queue = &waves->queues[waves->count - 1];
        if (queue->first) {
            queue->last->next = first;
            first = queue->first;
            queue->first = NULL;
        }
    }
    memset(waves->last_of_pair, 0, sizeof waves->last_of_pair);
    return first;
}

struct train train_form(struct queued_envelope *first, struct train_limits limits)
{
    struct train train = {first, 1, (uint16_t)envelope_size(&first->envelope)};
    size_t size = train.size, own_bytes = size, count = 1;
    size_t rigid_size = SIZE_MAX; /* of the smallest so far that cannot be padded */
    for (const struct queued_envelope *last = first; last->next && count < MOST_IN_TRAIN;) {
        if (last->envelope.rigid)
            rigid_size = MIN_OF(rigid_size, envelope_size(&last->envelope));
        last = last->next;
        size_t last_size = envelope_size(&last->envelope);
        size = MAX_OF(size, last_size);
        size_t bytes = count++ * size + last_size;
        own_bytes += last_size;
        if (size > MIN_OF(limits.largest, rigid_size) || bytes > LARGEST_UDP_PAYLOAD)
            break;
        if (100 * (bytes - own_bytes) <= limits.padding_percent * own_bytes)
            train = (struct train){first, (uint16_t)count, (uint16_t)size};
    }
    return train;
}

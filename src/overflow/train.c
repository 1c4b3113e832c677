#include "train.h"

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

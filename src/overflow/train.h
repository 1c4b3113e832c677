/*
 * A pass through the kernel costs more than inspecting most packets does. So envelopes go in
 * trains, which pass as one, and which the kernel or the card cuts into datagrams at the end. All
 * but the last in a train must be of one size, and the smaller ones are padded to it.
 */
#pragma once

#include "envelope.h"

enum { MOST_IN_TRAIN = 64, MOST_WAITING = BLOCK_MAX_FRAMES };
enum { SIZE_CLASSES = 3, PAIR_BUCKETS = 1024 };

struct queued_envelope {
    struct envelope envelope;
    uint8_t peer, lane;
    struct queued_envelope *next;
};

struct envelope_queue {
    struct queued_envelope *first, *last;
};

static inline void envelope_queue_add(struct envelope_queue *queue, struct queued_envelope *added)
{
    added->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
}

/*
 * Brings envelopes of like size together, so that they need less padding. Each wave is for one
 * class of sizes, and an envelope joins the first that is not before its pair's last. So only
 * different pairs of hosts overtake each other. Start it zeroed; it holds MOST_WAITING.
 */
struct waves {
    uint16_t last_of_pair[PAIR_BUCKETS];
    size_t count;
    struct envelope_queue queues[SIZE_CLASSES * MOST_WAITING];
};

void waves_add(struct waves *waves, struct queued_envelope *envelope, uint32_t pair_hash);
/* Gives them all as one list. */
struct queued_envelope *waves_drain(struct waves *waves);

struct train_limits {
    size_t largest;           /* envelope; a larger one goes alone */
    unsigned padding_percent; /* of the envelopes' own bytes */
};

struct train {
    struct queued_envelope *first;
    uint16_t count, size;
};

/* The longest that begins with `first`. */
struct train train_form(struct queued_envelope *first, struct train_limits limits);

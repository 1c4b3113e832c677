/*
 * The packets of flows that have no alert yet. They lie in two rings, where new ones overwrite the
 * oldest, and each flow's are chained. The starts of flows have a ring to themselves, so that a
 * large download does not push them out.
 */
#pragma once

#include "sounder/capture.h"

enum { HISTORY_RINGS = 2 };

/* What one flow has in the history. Start it zeroed. */
struct trail {
    uint64_t latest[HISTORY_RINGS]; /* one more than a position, or 0 */
    uint32_t bytes, packets;        /* ever added; they stop at their greatest value */
};

struct history {
    struct history_ring {
        uint8_t *bytes;
        uint64_t end; /* positions only grow */
    } rings[HISTORY_RINGS];
    size_t ring_size;
    ARRAY_OF(uint64_t) found;
};

struct history history_of(uint64_t memcap);
void history_free(struct history *history);
uint64_t history_bytes(const struct history *history);
void history_add(struct history *history, struct trail *trail, const struct frame *frame);

/* It may add to the history, with another trail. */
typedef void frame_taker(void *context, const struct frame *frame);

/* Hands over the trail's frames, oldest first. Gives the number that have been overwritten. */
uint32_t history_recall(struct history *history, struct trail trail, frame_taker *take,
                        void *context);

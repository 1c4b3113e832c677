/*
 * A pass through the kernel costs more than inspecting most packets does. So envelopes go in
 * trains, which pass as one, and which the kernel or the card cuts into datagrams at the end. All
 * but the last in a train must be of one size, and the smaller ones are padded to it.
 */
#pragma once

#include "envelope.h"

enum { MOST_IN_TRAIN = 64 };

struct queued_envelope {
    struct envelope envelope;
    struct queued_envelope *next;
};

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

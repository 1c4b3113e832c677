/*
 * Searching for one literal. Three of its bytes that are rare in traffic are compared at 16 to 64
 * positions at once, and the whole literal only where all agree.
 */
#pragma once

#include "sounder/slice.h"

enum { NEEDLE_MAX_LENGTH = UINT16_MAX, NEEDLE_PROBES = 3 };

struct needle_probe {
    uint16_t offset;
    uint8_t byte, fold; /* a byte of traffic agrees if (it | fold) == byte */
};

struct needle {
    struct slice bytes;
    struct needle_probe probes[NEEDLE_PROBES];
    bool nocase;
    uint8_t lanes; /* the most that are compared at once, by the level of vector instructions */
};

/* `bytes` is not empty, and outlives the needle. */
struct needle needle_of(struct slice bytes, bool nocase);
/* The first start from `first` to `last`, or NULL. The needle must fit at `last`. */
const uint8_t *needle_find(const struct needle *needle, const uint8_t *first, const uint8_t *last);

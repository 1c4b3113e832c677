/*
 * How unlikely some bytes are to turn up in ordinary traffic. It only guides the choice of each
 * rule's literal, and of the parts of it that a filter tests, so a wrong guess costs time and never
 * a detection. The model knows how frequent the common runs of up to four bytes are, without case.
 * Any thread may ask it.
 */
#pragma once

#include "sounder/slice.h"

enum { RARITY_CONTEXT = 3, RARITY_LONGEST = 256 };

/* Some bytes, measured once so that any part of them can be asked about. All is in half bits. */
struct rarity {
    uint8_t costs[RARITY_LONGEST][RARITY_CONTEXT + 1]; /* of a byte after that many known ones */
    uint16_t sums[RARITY_LONGEST + 1];                 /* of the last of those, before each byte */
};

/* Measures the first RARITY_LONGEST bytes. */
void rarity_measure(struct rarity *rarity, struct slice bytes);

/* In half bits. */
static inline int rarity_of_part(const struct rarity *rarity, size_t at, size_t length)
{
    size_t head = length < RARITY_CONTEXT ? length : RARITY_CONTEXT;
    int cost = rarity->sums[at + length] - rarity->sums[at + head];
    for (size_t known = 0; known < head; known++)
        cost += rarity->costs[at + known][known];
    return cost;
}

/* In bits, and at most `enough`, which spares measuring the rest. If case counts, capitals add. */
unsigned rarity_up_to(struct slice bytes, bool nocase, uint16_t enough);

static inline unsigned rarity_of(struct slice bytes, bool nocase)
{
    return rarity_up_to(bytes, nocase, UINT16_MAX);
}

#include "sounder/rarity.h"

#include <pthread.h>

#include "rarity_grams.h"
#include "sounder/check.h"

enum {
    SLOT_BITS = 16,
    MOST_FOR_A_BYTE = 20, /* half bits, like the rest */
    FOR_A_FIRST_CAPITAL = 3,
    FOR_A_NEXT_CAPITAL = 1,
};

/* A hash table. A slot has a byte of its run's hash and then the cost, or is zero. */
static uint16_t slots[1 << SLOT_BITS];
static pthread_once_t slots_filled = PTHREAD_ONCE_INIT;

/* The last `length` bytes of `recent`, whose lowest is the latest. */
static uint32_t hash_of(uint32_t recent, unsigned length)
{
    uint64_t run = (uint64_t)(recent << 8 * (4 - length)) << 8 | length;
    return (uint32_t)(run * 0x9e3779b97f4a7c15U >> 32);
}

/* The run's slot, or the empty one where it would be. */
static uint16_t *slot_of(uint32_t hash)
{
    size_t at = hash >> (32 - SLOT_BITS);
    while (slots[at] && slots[at] >> 8 != (uint8_t)(hash >> 8))
        at = (at + 1) % COUNT_OF(slots);
    return &slots[at];
}

static void fill_slots(void)
{
    size_t filled = 0;
    for (const struct rarity_row *row = rarity_rows; row->length; row++) {
        uint32_t recent = 0;
        for (size_t at = 0; at < row->size; at++) {
            recent = recent << 8 | (uint8_t)row->runs[at];
            if ((at + 1) % row->length)
                continue;
            uint32_t hash = hash_of(recent, row->length);
            *slot_of(hash) = (uint16_t)((hash & 0xff00) | row->cost);
            INVARIANT(++filled < COUNT_OF(slots));
        }
    }
}

void rarity_measure(struct rarity *rarity, struct slice bytes)
{
    pthread_once(&slots_filled, fill_slots);
    const int unlisted = (int)rarity_rarest_listed + 2;
    /* By length: what the run that ends at the last byte costs, or 0 if it is not listed. */
    int before[RARITY_CONTEXT + 2] = {0};
    uint32_t recent = 0;
    rarity->sums[0] = 0;
    for (size_t at = 0; at < MIN_OF(bytes.length, (size_t)RARITY_LONGEST); at++) {
        recent = recent << 8 | ascii_lower(bytes.data[at]);
        int now[RARITY_CONTEXT + 2] = {0, (uint8_t)*slot_of(hash_of(recent, 1))};
        int cost = MIN_OF(now[1], MOST_FOR_A_BYTE);
        rarity->costs[at][0] = (uint8_t)cost;
        for (unsigned known = 1; known <= RARITY_CONTEXT; known++) {
            if (before[known] && now[known])
                now[known + 1] = (uint8_t)*slot_of(hash_of(recent, known + 1));
            if (now[known + 1])
                cost = MAX_OF(now[known + 1] - before[known], 0);
            else if (before[known])
                cost = MAX_OF(cost, unlisted - before[known]);
            rarity->costs[at][known] = (uint8_t)MIN_OF(cost, MOST_FOR_A_BYTE);
        }
        rarity->sums[at + 1] = rarity->sums[at] + rarity->costs[at][RARITY_CONTEXT];
        memcpy(before, now, sizeof before);
    }
}

static bool is_capital(struct slice bytes, size_t at)
{
    return ascii_lower(bytes.data[at]) != bytes.data[at];
}

unsigned rarity_of(struct slice bytes, bool nocase)
{
    struct rarity rarity;
    bytes = slice_head(bytes, RARITY_LONGEST);
    rarity_measure(&rarity, bytes);
    int cost = rarity_of_part(&rarity, 0, bytes.length);
    for (size_t at = 0; at < bytes.length && !nocase; at++)
        if (is_capital(bytes, at))
            cost += at && is_capital(bytes, at - 1) ? FOR_A_NEXT_CAPITAL : FOR_A_FIRST_CAPITAL;
    return (unsigned)cost / 2;
}

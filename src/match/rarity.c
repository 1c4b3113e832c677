#include "sounder/rarity.h"

#include <limits.h>
#include <pthread.h>

#include "rarity_grams.h"
#include "sounder/check.h"

enum {
    SLOT_BITS = 17,
    MOST_FOR_A_BYTE = 20, /* half bits, like the rest */
    FOR_A_FIRST_CAPITAL = 3,
    FOR_A_NEXT_CAPITAL = 1,
};

/* A hash table. A slot has a byte of its run's hash and then the cost, or is zero. A run is in one
 * of two slots side by side, so that a look-up needs no branch. The few that do not fit are rare.
 */
static uint16_t slots[(1 << SLOT_BITS) + 1];
static uint8_t byte_costs[256];
static pthread_once_t slots_filled = PTHREAD_ONCE_INIT;

/* Of the last `length` bytes of `recent`, whose lowest is the latest. */
static inline uint32_t hash_of(uint32_t recent, unsigned length)
{
    uint64_t run = (uint64_t)(recent << 8 * (4 - length)) << 8 | length;
    return (uint32_t)(run * 0x9e3779b97f4a7c15U >> 32);
}

static void enter(uint32_t run, const struct rarity_row *row)
{
    if (row->length == 1) {
        byte_costs[(uint8_t)run] = row->cost;
        return;
    }
    uint32_t hash = hash_of(run, row->length);
    uint16_t *pair = &slots[hash >> (32 - SLOT_BITS)];
    if (!pair[0] || !pair[1])
        pair[pair[0] != 0] = (uint16_t)((hash & 0xff) << 8 | row->cost);
}

static void fill_slots(void)
{
    for (const struct rarity_row *row = rarity_rows; row->length; row++) {
        uint32_t recent = 0;
        for (size_t at = 0; at < row->size; at++) {
            recent = recent << 8 | (uint8_t)row->runs[at];
            if ((at + 1) % row->length == 0)
                enter(recent, row);
        }
    }
}

/* 0 if the run is not listed. */
static inline int listed_cost(uint32_t recent, unsigned length)
{
    uint32_t hash = hash_of(recent, length);
    const uint16_t *pair = &slots[hash >> (32 - SLOT_BITS)];
    int tag = (int)(hash & 0xff) << 8, cost = MIN_OF(pair[0] ^ tag, pair[1] ^ tag);
    return cost & -(cost < 256);
}

/* Stops once the bytes cost `enough`, and gives how many it has measured. */
static size_t measure(struct rarity *rarity, struct slice bytes, int enough)
{
    pthread_once(&slots_filled, fill_slots);
    const int unlisted = (int)rarity_rarest_listed + 2;
    int before[RARITY_CONTEXT + 1] = {0}; /* by length: the run that ended at the last byte */
    uint32_t recent = 0;
    rarity->sums[0] = 0;
    size_t at = 0;
    for (; at < MIN_OF(bytes.length, (size_t)RARITY_LONGEST) && rarity->sums[at] < enough; at++) {
        recent = recent << 8 | ascii_lower(bytes.data[at]);
        int run = byte_costs[(uint8_t)recent], cost = MIN_OF(run, MOST_FOR_A_BYTE);
        rarity->costs[at][0] = (uint8_t)cost;
#pragma GCC unroll 3
        for (unsigned known = 1; known <= RARITY_CONTEXT; known++) {
            int context = before[known];
            before[known] = run;
            run = listed_cost(recent, known + 1) & -(context != 0);
            /* A run that is not listed costs what a shorter context says, or more. */
            int guess = MAX_OF(cost, (unlisted - context) & -(context != 0));
            cost = MIN_OF(MAX_OF(run - context, guess & -(run == 0)), MOST_FOR_A_BYTE);
            rarity->costs[at][known] = (uint8_t)cost;
        }
        rarity->sums[at + 1] = (uint16_t)(rarity->sums[at] + cost);
    }
    return at;
}

void rarity_measure(struct rarity *rarity, struct slice bytes)
{
    measure(rarity, bytes, INT_MAX);
}

static bool is_capital(struct slice bytes, size_t at)
{
    return ascii_lower(bytes.data[at]) != bytes.data[at];
}

unsigned rarity_up_to(struct slice bytes, bool nocase, uint16_t enough)
{
    struct rarity rarity;
    bytes = slice_head(bytes, measure(&rarity, bytes, 2 * enough));
    int cost = rarity.sums[bytes.length];
    for (size_t at = 0; at < bytes.length && !nocase; at++)
        if (is_capital(bytes, at))
            cost += at && is_capital(bytes, at - 1) ? FOR_A_NEXT_CAPITAL : FOR_A_FIRST_CAPITAL;
    return MIN_OF((unsigned)cost / 2, enough);
}

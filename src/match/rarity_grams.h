/* The rarity model's data. */
#pragma once

#include <stdint.h>

/* Runs of `length` bytes, back to back and in lower case, that are all about as frequent. */
struct rarity_row {
    uint8_t length;
    uint8_t cost; /* half bits: the run is at one position in 2^(cost / 2) */
    uint16_t size;
    const char *runs;
};

#define RARITY_ROW(length, cost, runs)                                                             \
    {                                                                                              \
        length, cost, sizeof(runs) - 1, runs                                                       \
    }

/* Ended by a row of zeros. */
extern const struct rarity_row rarity_rows[];
/* A run that is in no row costs more than this. */
extern const unsigned rarity_rarest_listed;

/* What the device queues share. */
#pragma once

#include "driver.h"
#include "sounder/device.h"

/* A long buffer is cut into pieces, short enough to give a large card this many work items. */
enum { WANTED_PIECES = 24576, SHORTEST_PIECE = 64, LONGEST_PIECE = 512 };
_Static_assert(PIECE_OVERLAP == LITERAL_MAX_LENGTH - 1, "no literal is lost at a cut");

extern const struct matcher matcher_auto;

struct devices {
    const struct driver_type *type;
    struct driver *driver;
    struct shipment_limits limits;
    size_t least_length;
    uint64_t flush_nanoseconds;
};

struct resident {
    const struct driver_type *type;
    struct driver_copy *copy;
    struct place {
        const struct literal_table *table;
        uint32_t first_word;
    } * places; /* in the order of the tables' addresses */
    size_t count;
    ARRAY_OF(struct literal_table *) sieved; /* all but the filters */
};

uint32_t resident_place_of(const struct resident *resident, const struct literal_table *table);

/* What the device queues share. */
#pragma once

#include "driver.h"
#include "sounder/device.h"

/* A long buffer is cut into pieces. Each begins early enough to hold a literal across the cut. */
enum { PIECE_BYTES = 512, PIECE_OVERLAP = LITERAL_MAX_LENGTH };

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
    uint32_t most_outputs;
};

uint32_t resident_place_of(const struct resident *resident, const struct literal_table *table);

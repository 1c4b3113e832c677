/* What device queues need of a driver: devices, a copy of the automata on each, and batches that go
 * out. */
#pragma once

#include "automaton.h"
#include "sounder/settings.h"

struct driver;
struct driver_copy;

/* A batch's pinned memory, which the caller fills while the batch is not out. */
struct shipment {
    uint8_t *bytes;
    struct stretch *stretches;
    size_t byte_count, stretch_count, piece_count; /* the bytes are whole loads */
};

struct shipment_limits {
    size_t bytes, stretches, hits;
};

enum shipment_fate { SHIPMENT_SCANNED, SHIPMENT_OVERFLOWED, SHIPMENT_FAILED };

/* Whatever frees accepts NULL. */
struct driver_type {
    /* Opens the devices that the settings name, and builds the kernel for them. */
    struct driver *(*open)(const struct settings *settings, struct error *error);
    void (*close)(struct driver *driver);
    struct driver_copy *(*new_copy)(struct driver *driver, const uint32_t *words, size_t count);
    void (*free_copy)(struct driver_copy *copy);
    /* It belongs to the device whose turn `number` is. */
    struct shipment *(*new_shipment)(struct driver *driver, unsigned number,
                                     struct shipment_limits limits, struct error *error);
    void (*free_shipment)(struct shipment *shipment);
    /* Queues the transfer, the kernel and the transfer back. A failure shows in `receive`. */
    void (*send)(struct shipment *shipment, const struct driver_copy *automata);
    bool (*is_back)(const struct shipment *shipment);
    /* Waits. The hits may repeat, and stay in the shipment's memory until it is sent again. */
    enum shipment_fate (*receive)(struct shipment *shipment, struct hit **hits, size_t *count);
};

enum {
    DEVICE_CHOICE,
    DEVICE_BATCH_SIZE,
    DEVICE_MAX_RESULTS,
    DEVICE_MIN_BUFFER,
    DEVICE_FLUSH,
    DEVICE_FAIL_AFTER
};

extern const struct setting_row device_rows[];

/*
 * Scanning on devices, such as GPUs. The automata stay on each device, and all threads share them.
 * Each thread has a device queue with batches in pinned memory, and fills one while another
 * is out. The queue takes requests and hands them back with their hits, in any order. What the
 * device does not do is done on the processor, so a request always comes back complete.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/match.h"
#include "sounder/settings.h"

struct driver_type;
struct devices;
struct resident;     /* a set of tables, copied to every device */
struct device_queue; /* one thread at a time */

/* Reads the `opencl` settings. Starts the driver's threads, so fork before it. */
struct devices *devices_open(const struct driver_type *type, const struct settings *settings,
                             struct error *error);
void devices_close(struct devices *devices);
/* Shorter buffers stay on the processor. */
size_t devices_least_length(const struct devices *devices);

/* Any thread. The tables are filters or the driver's matcher's. A device without room has failed.
 */
struct resident *resident_new(struct devices *devices, struct literal_table *const tables[],
                              size_t count, unsigned threads);
/* It does not look at the tables, which may be gone. */
void resident_free(struct resident *resident);

struct scan_request {
    hit_list hits;    /* the answer */
    bool expressions; /* its tables are filters, which are counted apart */
    /* The device queue's. */
    size_t pending;
    struct scan_request *next;
};

/* `number` chooses the device, so that the queues are spread evenly over them. */
struct device_queue *device_queue_new(struct devices *devices, unsigned number,
                                      struct counters *counters, struct error *error);
void device_queue_free(struct device_queue *device_queue);
/* Chooses the tables of the requests to come, which are still there. No request may be out. */
void device_queue_use(struct device_queue *device_queue, const struct resident *resident);
/* What keeps bytes in a queue's pinned memory. Start it zeroed. */
struct device_hold {
    struct device_queue_batch *batch;
};

/*
 * For bytes that have to be copied anyway and may then be scanned: a copy in the batch that is
 * being filled, which lives until the hold is released. Empty if they are too short or have no
 * room.
 */
struct slice device_queue_keep(struct device_queue *device_queue, struct device_hold *hold,
                               struct slice bytes);
/* Any thread. */
void device_hold_release(struct device_hold *hold);
/* Copies the bytes that are not in the batch already. It waits only if two batches are full. */
void device_queue_add(struct device_queue *device_queue, struct scan_request *request,
                      const struct scan *scans, size_t count);
/* Sends the batch that is being filled if it is old or nearly full, and collects what is back. It
 * never waits. */
void device_queue_poll(struct device_queue *device_queue);
/* Sends what has been gathered, and waits for the oldest batch. False if the queue is empty. */
bool device_queue_wait(struct device_queue *device_queue);
/* A complete request, or NULL. */
struct scan_request *device_queue_take(struct device_queue *device_queue);

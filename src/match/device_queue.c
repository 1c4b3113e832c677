/* Gathering one thread's scans into batches, and giving the hits back to their requests. */
#include <stdlib.h>

#include "devices.h"
#include "sounder/clock.h"

/* A scan in a batch. */
struct entry {
    struct scan scan; /* of the pinned copy */
    struct scan_request *request;
    uint32_t number; /* in the request */
};

struct device_queue_batch {
    struct shipment *shipment;
    ARRAY_OF(struct entry) entries;
    _Atomic unsigned holds; /* a release pairs with the acquire in is_held: the reads are over */
};

/* Those that parcels hold, one that is out, and one to fill. */
enum { MOST_HELD = 2, BATCHES = MOST_HELD + 2 };

struct device_queue {
    const struct devices *devices;
    const struct resident *resident;
    struct counters *counters;
    struct device_queue_batch batches[BATCHES];
    struct device_queue_batch *filling, *out; /* `out` may be NULL */
    uint64_t filling_since;                   /* when it got its first entry */
    ARRAY_OF(struct stretch) stretches; /* of the batch that is being filled, not yet grouped */
    struct scan_request *first_complete, *last_complete;
    void *sieve_scratch, *filter_scratch;
};

struct device_queue *device_queue_new(struct devices *devices, unsigned number,
                                      struct counters *counters, struct error *error)
{
    struct device_queue *device_queue = must_allocate(1, sizeof *device_queue);
    device_queue->devices = devices;
    device_queue->counters = counters;
    device_queue->filling = device_queue->batches;
    device_queue->filter_scratch = automaton_scratch_for(1);
    for (unsigned i = 0; i < COUNT_OF(device_queue->batches); i++) {
        device_queue->batches[i].shipment =
            devices->type->new_shipment(devices->driver, number + i, devices->limits, error);
        if (!device_queue->batches[i].shipment) {
            device_queue_free(device_queue);
            return NULL;
        }
    }
    return device_queue;
}

void device_queue_free(struct device_queue *device_queue)
{
    if (!device_queue)
        return;
    for (size_t i = 0; i < COUNT_OF(device_queue->batches); i++) {
        device_queue->devices->type->free_shipment(device_queue->batches[i].shipment);
        free(device_queue->batches[i].entries.items);
    }
    if (device_queue->sieve_scratch)
        matcher_auto.free_scratch(device_queue->sieve_scratch);
    automaton_scratch_free(device_queue->filter_scratch);
    free(device_queue->stretches.items);
    free(device_queue);
}

void device_queue_use(struct device_queue *device_queue, const struct resident *resident)
{
    INVARIANT(!device_queue->filling->entries.count && !device_queue->out);
    device_queue->resident = resident;
    if (device_queue->sieve_scratch)
        matcher_auto.free_scratch(device_queue->sieve_scratch);
    device_queue->sieve_scratch =
        matcher_auto.new_scratch(resident->sieved.items, resident->sieved.count);
}

static void finish_part(struct device_queue *device_queue, struct scan_request *request)
{
    if (--request->pending)
        return;
    request->next = NULL;
    *(device_queue->first_complete ? &device_queue->last_complete->next
                                   : &device_queue->first_complete) = request;
    device_queue->last_complete = request;
}

struct scan_request *device_queue_take(struct device_queue *device_queue)
{
    struct scan_request *request = device_queue->first_complete;
    if (request)
        device_queue->first_complete = request->next;
    return request;
}

static void scan_here(struct device_queue *device_queue, const struct entry *entry)
{
    hit_list *hits = &entry->request->hits;
    size_t first = hits->count;
    if (entry->request->expressions)
        automaton_scan(device_queue->filter_scratch, &entry->scan, 1, hits);
    else
        matcher_auto.scan(device_queue->sieve_scratch, &entry->scan, 1, hits);
    for (size_t i = first; i < hits->count; i++)
        hits->items[i].scan = entry->number;
}

static int by_scan_and_literal(const void *a, const void *b)
{
    const struct hit *x = a, *y = b;
    return x->scan != y->scan ? (x->scan > y->scan) - (x->scan < y->scan)
                              : (x->literal > y->literal) - (x->literal < y->literal);
}

/* A faulty device must not steer memory accesses. */
static bool hits_are_possible(const struct device_queue_batch *batch, const struct hit *hits,
                              size_t count)
{
    for (const struct hit *hit = hits; hit < hits + count; hit++)
        if (hit->scan >= batch->entries.count ||
            hit->literal >= batch->entries.items[hit->scan].scan.table->count)
            return false;
    return true;
}

/* Several pieces of a buffer may have found the same literal. */
static void deliver(const struct device_queue_batch *batch, struct hit *hits, size_t count)
{
    qsort(hits, count, sizeof *hits, by_scan_and_literal);
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = &batch->entries.items[hits[i].scan];
        if (!i || by_scan_and_literal(&hits[i - 1], &hits[i]))
            *ARRAY_PUSH(&entry->request->hits) = (struct hit){entry->number, hits[i].literal};
    }
}

static void collect(struct device_queue *device_queue)
{
    struct device_queue_batch *batch = device_queue->out;
    static const enum counter counters[] = {[SHIPMENT_SCANNED] = COUNTER_DEVICE_BATCHES,
                                            [SHIPMENT_OVERFLOWED] = COUNTER_DEVICE_OVERFLOWS,
                                            [SHIPMENT_FAILED] = COUNTER_DEVICE_FAILURES};
    struct hit *hits = NULL;
    size_t count = 0;
    enum shipment_fate fate = device_queue->devices->type->receive(batch->shipment, &hits, &count);
    if (fate == SHIPMENT_SCANNED && !hits_are_possible(batch, hits, count))
        fate = SHIPMENT_FAILED;
    counter_bump(device_queue->counters, counters[fate]);
    if (fate == SHIPMENT_SCANNED)
        deliver(batch, hits, count);
    for (size_t i = 0; i < batch->entries.count; i++) {
        const struct entry *entry = &batch->entries.items[i];
        if (fate != SHIPMENT_SCANNED)
            scan_here(device_queue, entry);
        else if (entry->request->expressions)
            counter_add(device_queue->counters, COUNTER_DEVICE_EXPRESSION_BYTES,
                        entry->scan.data.length);
        else
            counter_add(device_queue->counters, COUNTER_DEVICE_BYTES, entry->scan.data.length);
        finish_part(device_queue, entry->request);
    }
    batch->entries.count = 0;
    device_queue->out = NULL;
}

enum { LENGTH_GROUPS = 256 };

/* The longest come first. */
static size_t group_of(const struct stretch *stretch)
{
    return LENGTH_GROUPS - 1 - MIN_OF(stretch->piece_length / LOAD_BYTES, LENGTH_GROUPS - 1);
}

static uint32_t divide_up(size_t dividend, size_t divisor)
{
    return (uint32_t)((dividend + divisor - 1) / divisor);
}

/* Each stretch gets pieces of equal length, unless it cannot be cut. */
static void choose_piece_lengths(struct stretch *stretches, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += stretches[i].length;
    size_t longest = MIN_OF(MAX_OF(bytes / WANTED_PIECES, SHORTEST_PIECE), LONGEST_PIECE);
    for (struct stretch *stretch = stretches; stretch < stretches + count; stretch++)
        if (!stretch->piece_length)
            stretch->piece_length = divide_up(stretch->length, divide_up(stretch->length, longest));
}

/* Neighbouring work items run in step on a GPU, so each waits for the longest among them. */
static void group_by_length(const struct stretch *stretches, size_t count,
                            struct shipment *shipment)
{
    size_t next[LENGTH_GROUPS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[group_of(&stretches[i]) + 1]++;
    for (size_t group = 1; group < LENGTH_GROUPS; group++)
        next[group] += next[group - 1];
    for (size_t i = 0; i < count; i++)
        shipment->stretches[next[group_of(&stretches[i])]++] = stretches[i];
    shipment->stretch_count = count;
    shipment->piece_count = 0;
    for (struct stretch *stretch = shipment->stretches; count--; stretch++) {
        stretch->first_piece = (uint32_t)shipment->piece_count;
        shipment->piece_count += divide_up(stretch->length, stretch->piece_length);
    }
}

static bool is_held(const struct device_queue_batch *batch)
{
    return atomic_load_explicit(&batch->holds, memory_order_acquire);
}

/* Sends the batch that is being filled, waits for one that was out, and begins a free one. */
static void swap_batches(struct device_queue *device_queue)
{
    struct device_queue_batch *batch = device_queue->filling;
    size_t count = device_queue->stretches.count;
    if (count) {
        choose_piece_lengths(device_queue->stretches.items, count);
        group_by_length(device_queue->stretches.items, count, batch->shipment);
        device_queue->stretches.count = 0;
        counter_add(device_queue->counters, COUNTER_DEVICE_WORK_ITEMS,
                    batch->shipment->piece_count);
        device_queue->devices->type->send(batch->shipment, device_queue->resident->copy);
    }
    if (device_queue->out)
        collect(device_queue);
    device_queue->out = count ? batch : NULL;
    do
        batch = &device_queue->batches[(batch - device_queue->batches + 1) % BATCHES];
    while (batch == device_queue->out || is_held(batch));
    batch->shipment->byte_count = 0;
    device_queue->filling = batch;
}

static bool has_room(const struct device_queue *device_queue, size_t length)
{
    return device_queue->filling->shipment->byte_count + length <=
           device_queue->devices->limits.bytes;
}

static struct slice copy_in(struct shipment *shipment, struct slice bytes)
{
    uint8_t *copy = memcpy(shipment->bytes + shipment->byte_count, bytes.data, bytes.length);
    shipment->byte_count += (size_t)divide_up(bytes.length, LOAD_BYTES) * LOAD_BYTES;
    return slice_of(copy, bytes.length);
}

static bool may_be_held(const struct device_queue *device_queue)
{
    unsigned held = 1;
    for (const struct device_queue_batch *batch = device_queue->batches;
         batch < device_queue->batches + BATCHES; batch++)
        held += batch != device_queue->filling && is_held(batch);
    return held <= MOST_HELD;
}

struct slice device_queue_keep(struct device_queue *device_queue, struct device_hold *hold,
                               struct slice bytes)
{
    struct device_queue_batch *batch = device_queue->filling;
    if (bytes.length < device_queue->devices->least_length ||
        !has_room(device_queue, bytes.length) ||
        (hold->batch ? hold->batch != batch : !may_be_held(device_queue)))
        return (struct slice){0};
    if (!hold->batch)
        atomic_fetch_add_explicit(&batch->holds, 1, memory_order_relaxed);
    hold->batch = batch;
    return copy_in(batch->shipment, bytes);
}

void device_hold_release(struct device_hold *hold)
{
    if (hold->batch)
        atomic_fetch_sub_explicit(&hold->batch->holds, 1, memory_order_release);
    hold->batch = NULL;
}

static bool lies_in(const struct shipment *shipment, struct slice bytes)
{
    return (uintptr_t)bytes.data - (uintptr_t)shipment->bytes < shipment->byte_count;
}

/* Gives the bytes in the batch. */
static struct slice gather(struct device_queue *device_queue, struct entry entry,
                           struct slice earlier_copy)
{
    struct slice *data = &entry.scan.data;
    if (device_queue->stretches.count == device_queue->devices->limits.stretches)
        swap_batches(device_queue);
    if (lies_in(device_queue->filling->shipment, *data)) {
        counter_add(device_queue->counters, COUNTER_DEVICE_IN_PLACE_BYTES, data->length);
    } else if (lies_in(device_queue->filling->shipment, earlier_copy)) {
        *data = earlier_copy;
    } else {
        if (!has_room(device_queue, data->length))
            swap_batches(device_queue);
        *data = copy_in(device_queue->filling->shipment, *data);
    }
    struct device_queue_batch *batch = device_queue->filling;
    if (!batch->entries.count)
        device_queue->filling_since = clock_steady();
    bool whole = entry.request->expressions &&
                 ((const struct automaton *)entry.scan.table->compiled)->unbounded;
    *ARRAY_PUSH(&device_queue->stretches) =
        (struct stretch){.automaton = resident_place_of(device_queue->resident, entry.scan.table),
                         .start = (uint32_t)(data->data - batch->shipment->bytes),
                         .length = (uint32_t)data->length,
                         .scan = (uint32_t)batch->entries.count,
                         .piece_length = whole ? (uint32_t)data->length : 0};
    *ARRAY_PUSH(&batch->entries) = entry;
    entry.request->pending++;
    return *data;
}

void device_queue_add(struct device_queue *device_queue, struct scan_request *request,
                      const struct scan *scans, size_t count)
{
    request->hits.count = 0;
    request->pending = 1; /* so that it does not complete while half of it is gathered */
    struct slice last = {0}, copy = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct entry entry = {scans[i], request, i};
        struct slice data = scans[i].data;
        bool oversize = data.length > device_queue->devices->limits.bytes;
        if (oversize || data.length < device_queue->devices->least_length) {
            counter_add(device_queue->counters, COUNTER_DEVICE_OVERSIZE, oversize);
            scan_here(device_queue, &entry);
        } else {
            bool again = data.data == last.data && data.length == last.length;
            copy = gather(device_queue, entry, again ? copy : (struct slice){0});
            last = data;
        }
    }
    finish_part(device_queue, request);
}

void device_queue_poll(struct device_queue *device_queue)
{
    const struct devices *devices = device_queue->devices;
    if (device_queue->out && devices->type->is_back(device_queue->out->shipment))
        collect(device_queue);
    /* So that the next parcels find room for their bytes, and are scanned in the same batch. */
    if (!has_room(device_queue, devices->limits.bytes / 4)) {
        swap_batches(device_queue);
        return;
    }
    /* While the device is busy with the other batch, this one loses nothing by growing. */
    if (!device_queue->out && device_queue->stretches.count &&
        clock_steady() - device_queue->filling_since >= devices->flush_nanoseconds) {
        counter_bump(device_queue->counters, COUNTER_DEVICE_TIMEOUTS);
        swap_batches(device_queue);
    }
}

bool device_queue_wait(struct device_queue *device_queue)
{
    if (!device_queue->first_complete && device_queue->stretches.count)
        swap_batches(device_queue);
    if (!device_queue->first_complete && device_queue->out)
        collect(device_queue);
    return device_queue->first_complete != NULL;
}

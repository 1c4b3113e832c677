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
    bool out;
};

struct device_queue {
    const struct devices *devices;
    const struct resident *resident;
    struct counters *counters;
    struct device_queue_batch batches[2];
    unsigned filling;              /* the other one is empty or out */
    uint64_t filling_since;        /* when it got its first entry */
    ARRAY_OF(struct piece) pieces; /* of the batch that is being filled, not yet grouped */
    struct scan_request *first_complete, *last_complete;
    void *scratch;
};

struct device_queue *device_queue_new(struct devices *devices, unsigned number,
                                      struct counters *counters, struct error *error)
{
    struct device_queue *device_queue = must_allocate(1, sizeof *device_queue);
    device_queue->devices = devices;
    device_queue->counters = counters;
    for (unsigned i = 0; i < COUNT_OF(device_queue->batches); i++) {
        device_queue->batches[i].shipment =
            devices->type->new_shipment(devices->driver, 2 * number + i, devices->limits, error);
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
    automaton_scratch_free(device_queue->scratch);
    free(device_queue->pieces.items);
    free(device_queue);
}

void device_queue_use(struct device_queue *device_queue, const struct resident *resident)
{
    INVARIANT(!device_queue->batches[0].entries.count && !device_queue->batches[1].entries.count);
    device_queue->resident = resident;
    automaton_scratch_free(device_queue->scratch);
    device_queue->scratch = automaton_scratch_for(resident->most_outputs);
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
    automaton_scan_one(device_queue->scratch, &entry->scan, entry->number, &entry->request->hits);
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

static void collect(struct device_queue *device_queue, struct device_queue_batch *batch)
{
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
    batch->entries.count = batch->shipment->byte_count = 0;
    batch->out = false;
}

enum { LENGTH_GROUPS = 256 };

/* The longest come first. */
static size_t group_of(const struct piece *piece)
{
    return LENGTH_GROUPS - 1 - MIN_OF(piece->length / BLOCK_BYTES, LENGTH_GROUPS - 1);
}

/* Neighbouring work items run in step on a GPU, so each waits for the longest among them. */
static void group_by_length(const struct piece *pieces, size_t count, struct piece *grouped)
{
    size_t next[LENGTH_GROUPS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[group_of(&pieces[i]) + 1]++;
    for (size_t group = 1; group < LENGTH_GROUPS; group++)
        next[group] += next[group - 1];
    for (size_t i = 0; i < count; i++)
        grouped[next[group_of(&pieces[i])]++] = pieces[i];
}

/* Sends the batch that is being filled, and waits for the other one if that is out. */
static void swap_batches(struct device_queue *device_queue)
{
    struct device_queue_batch *batch = &device_queue->batches[device_queue->filling];
    group_by_length(device_queue->pieces.items, device_queue->pieces.count,
                    batch->shipment->pieces);
    batch->shipment->piece_count = device_queue->pieces.count;
    device_queue->pieces.count = 0;
    device_queue->devices->type->send(batch->shipment, device_queue->resident->copy);
    batch->out = true;
    device_queue->filling = !device_queue->filling;
    if (device_queue->batches[device_queue->filling].out)
        collect(device_queue, &device_queue->batches[device_queue->filling]);
}

static size_t in_whole_blocks(size_t length)
{
    return (length + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void cut_into_pieces(struct device_queue *device_queue,
                            const struct device_queue_batch *batch, const struct scan *scan)
{
    const struct automaton *automaton = scan->table->compiled;
    size_t length = scan->data.length, step = automaton->unbounded ? length : PIECE_BYTES;
    size_t offset = (size_t)(scan->data.data - batch->shipment->bytes);
    uint32_t place = resident_place_of(device_queue->resident, scan->table);
    for (size_t cut = 0; cut < length; cut += step) {
        size_t start = cut ? cut - PIECE_OVERLAP : 0;
        *ARRAY_PUSH(&device_queue->pieces) = (struct piece){
            place, (uint32_t)((offset + start) / BLOCK_BYTES),
            (uint32_t)(MIN_OF(cut + step, length) - start), (uint32_t)batch->entries.count};
    }
}

/* With `again`, the bytes are those of the entry before, and need no second copy. */
static void gather(struct device_queue *device_queue, struct entry entry, bool again)
{
    const struct shipment_limits *limits = &device_queue->devices->limits;
    struct slice *data = &entry.scan.data;
    size_t size = in_whole_blocks(data->length);
    if (device_queue->batches[device_queue->filling].shipment->byte_count + (again ? 0 : size) >
            limits->bytes ||
        device_queue->pieces.count + data->length / PIECE_BYTES + 1 > limits->pieces)
        swap_batches(device_queue);
    struct device_queue_batch *batch = &device_queue->batches[device_queue->filling];
    struct shipment *shipment = batch->shipment;
    if (!batch->entries.count)
        device_queue->filling_since = clock_steady();
    if (!again || !batch->entries.count) {
        memcpy(shipment->bytes + shipment->byte_count, data->data, data->length);
        shipment->byte_count += size;
    }
    data->data = shipment->bytes + shipment->byte_count - size;
    cut_into_pieces(device_queue, batch, &entry.scan);
    *ARRAY_PUSH(&batch->entries) = entry;
    entry.request->pending++;
}

void device_queue_add(struct device_queue *device_queue, struct scan_request *request,
                      const struct scan *scans, size_t count)
{
    request->hits.count = 0;
    request->pending = 1; /* so that it does not complete while half of it is gathered */
    struct slice last = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct entry entry = {scans[i], request, i};
        struct slice data = scans[i].data;
        bool oversize = data.length > device_queue->devices->limits.bytes;
        if (oversize || data.length < device_queue->devices->least_length) {
            counter_add(device_queue->counters, COUNTER_DEVICE_OVERSIZE, oversize);
            scan_here(device_queue, &entry);
        } else {
            gather(device_queue, entry, data.data == last.data && data.length == last.length);
            last = data;
        }
    }
    finish_part(device_queue, request);
}

void device_queue_poll(struct device_queue *device_queue)
{
    struct device_queue_batch *other = &device_queue->batches[!device_queue->filling];
    if (other->out && device_queue->devices->type->is_back(other->shipment))
        collect(device_queue, other);
    /* While the device is busy with the other batch, this one loses nothing by growing. */
    if (!other->out && device_queue->pieces.count &&
        clock_steady() - device_queue->filling_since >= device_queue->devices->flush_nanoseconds) {
        counter_bump(device_queue->counters, COUNTER_DEVICE_TIMEOUTS);
        swap_batches(device_queue);
    }
}

bool device_queue_wait(struct device_queue *device_queue)
{
    if (!device_queue->first_complete && device_queue->pieces.count)
        swap_batches(device_queue);
    if (!device_queue->first_complete && device_queue->batches[!device_queue->filling].out)
        collect(device_queue, &device_queue->batches[!device_queue->filling]);
    return device_queue->first_complete != NULL;
}

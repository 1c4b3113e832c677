/* All that is said to the device. The kernels of one batch run before those of the next. */
#include <stdlib.h>

#include "parts.h"
#include "src/offload/kernel_source.h"

enum {
    BYTES_PER_FRAME = 1600,
    LEAST_BYTES = 128 << 10, /* so that a batch of one packet takes any */
    WORDS_PER_FRAME = 16,    /* for rules, on average */
};

static const char *const step_names[STEPS] = {"expire", "decode", "find", "file",  "pair",
                                              "follow", "plan",   "sort", "search"};

static void choose_sizes(struct station *station, const struct offload_limits *limits)
{
    uint32_t frames = (uint32_t)limits->packets, starts = 1;
    uint32_t bytes = MAX_OF(frames * BYTES_PER_FRAME, LEAST_BYTES);
    uint32_t waiting_bytes = MAX_OF(bytes / 4, LEAST_BYTES);
    while (starts < 4 * frames)
        starts *= 2;
    size_t results = sizeof(struct batch_results) + frames * sizeof(struct digest) + waiting_bytes;
    station->facts = (struct batch_facts){.flow_count = (uint32_t)limits->flows,
                                          .most_frames = frames,
                                          .most_waiting_bytes = waiting_bytes,
                                          .start_mask = starts - 1,
                                          .result_words = (uint32_t)(results / sizeof(uint32_t)) +
                                                          frames * WORDS_PER_FRAME,
                                          .sorts = limits->sorts};
    station->first_byte = sizeof(struct batch_facts) + frames * sizeof(struct frame_place);
    station->input_size = station->first_byte + bytes + READ_PAST_END;
    station->flow_timeout = limits->flow_timeout * NANOSECONDS;
}

static cl_int queue_zeroing(const struct lane *lane, cl_mem buffer, size_t size)
{
    const uint32_t zero = 0;
    return lane->cl->EnqueueFillBuffer(lane->queue, buffer, &zero, sizeof zero, 0, size, 0, NULL,
                                       NULL);
}

static cl_int make_buffers(struct station *station)
{
    const struct batch_facts *facts = &station->facts;
    const struct lane *lane = &station->kernels;
    size_t frames = facts->most_frames;
    size_t waiting =
        WAITING_HEAD_SIZE + frames * SEGMENT_SIZE + facts->most_waiting_bytes + READ_PAST_END;
    const struct {
        cl_mem *buffer;
        size_t size;
    } buffers[] = {
        {&station->flows, (size_t)facts->flow_count * FLOW_SLOT_SIZE},
        {&station->segments, 2 * frames * SEGMENT_SIZE},
        {&station->starts, (facts->start_mask + (size_t)1) * sizeof(uint32_t)},
        {&station->order, (1 + 2 * frames) * sizeof(uint32_t)},
        {&station->waiting[0], waiting},
        {&station->waiting[1], waiting},
    };
    cl_int status = CL_SUCCESS;
    for (size_t i = 0; !status && i < COUNT_OF(buffers); i++) {
        *buffers[i].buffer = lane->cl->CreateBuffer(lane->device->context, CL_MEM_READ_WRITE,
                                                    buffers[i].size, NULL, &status);
        if (!status)
            status = queue_zeroing(lane, *buffers[i].buffer, buffers[i].size);
    }
    return status;
}

static cl_int make_kernels(struct station *station)
{
    const struct opencl *cl = station->kernels.cl;
    const struct device *device = station->kernels.device;
    cl_int status = CL_SUCCESS;
    station->group_size = GROUP_SIZE;
    for (enum step step = 0; !status && step < STEPS; step++) {
        size_t most = GROUP_SIZE;
        station->steps[step] = cl->CreateKernel(device->program, step_names[step], &status);
        if (!status)
            status =
                cl->GetKernelWorkGroupInfo(station->steps[step], device->id,
                                           CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
        station->group_size = MIN_OF(station->group_size, most);
    }
    return status;
}

/* With no dimensions, the driver itself reports the failure that a test asks for. */
static cl_int queue_step(const struct station *station, enum step step, const cl_mem *arguments,
                         size_t items, cl_uint dimensions, cl_event after)
{
    const struct lane *lane = &station->kernels;
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; !status && i < STEP_ARGUMENTS; i++)
        status = lane->cl->SetKernelArg(station->steps[step], i, sizeof(cl_mem), &arguments[i]);
    items = (items + station->group_size - 1) / station->group_size * station->group_size;
    return status ? status
                  : lane->cl->EnqueueNDRangeKernel(lane->queue, station->steps[step], dimensions,
                                                   NULL, &items, &station->group_size, !!after,
                                                   after ? &after : NULL, NULL);
}

/*
 * Drivers finish compiling at the first launch, which must not be while packets wait. The table of
 * flows is all zero, and stands in for every buffer, so no work item has anything to do.
 */
static cl_int warm_up(const struct station *station)
{
    cl_mem arguments[STEP_ARGUMENTS];
    cl_int status = CL_SUCCESS;
    for (size_t i = 0; i < STEP_ARGUMENTS; i++)
        arguments[i] = station->flows;
    for (enum step step = 0; !status && step < STEPS; step++)
        status = queue_step(station, step, arguments,
                            step == STEP_EXPIRE ? station->facts.flow_count : 1, 1, NULL);
    return status ? status : station->kernels.cl->Finish(station->kernels.queue);
}

bool station_open(struct station *station, const struct settings *settings,
                  const struct offload_limits *limits, struct error *error)
{
    static const struct program program = {KERNEL_SOURCE, "following flows", true};
    station->driver = opencl_open(&program, settings, error);
    if (!station->driver)
        return false;
    struct device *device = &station->driver->devices[0];
    station->kernels = station->transfers = (struct lane){&station->driver->cl, device, NULL};
    choose_sizes(station, limits);
    cl_int status = lane_open(&station->kernels);
    status = status ? status : lane_open(&station->transfers);
    status = status ? status : make_buffers(station);
    status = status ? status : make_kernels(station);
    status = status ? status : warm_up(station);
    return !status || error_set(error,
                                "OpenCL device %u (%s) cannot set up its flows, with error %d; try "
                                "a smaller offload.flows or offload.batch-packets",
                                device->number, device->name, status);
}

static void release_buffers(const struct station *station, const cl_mem *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (buffers[i])
            station->driver->cl.ReleaseMemObject(buffers[i]);
}

void station_close(struct station *station)
{
    const cl_mem buffers[] = {station->flows, station->segments,   station->starts,
                              station->order, station->waiting[0], station->waiting[1]};
    release_buffers(station, buffers, COUNT_OF(buffers));
    for (enum step step = 0; step < STEPS && station->steps[step]; step++)
        station->driver->cl.ReleaseKernel(station->steps[step]);
    lane_close(&station->transfers);
    lane_close(&station->kernels);
    opencl_close(station->driver);
}

struct edition *edition_new(const struct station *station, const struct offload_options *options,
                            uint32_t number)
{
    const struct opencl *cl = station->kernels.cl;
    struct device *device = station->kernels.device;
    struct edition *edition = must_allocate(1, sizeof *edition);
    struct book_draft draft = {0};
    cl_int status = CL_INVALID_BUFFER_SIZE;
    if (!device->failed && book_write(&draft, options))
        edition->book =
            cl->CreateBuffer(device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                             draft.words.count * sizeof(uint32_t), draft.words.items, &status);
    if (!status)
        edition->bins = cl->CreateBuffer(
            device->context, CL_MEM_READ_WRITE,
            draft.groups.count * (1 + LENGTH_CLASSES) * sizeof(uint32_t), NULL, &status);
    if (status)
        device_fail(device, "take the rules", status);
    free(draft.words.items);
    edition->holders = 1;
    edition->number = number;
    edition->detector = draft.detector;
    edition->groups = draft.groups;
    return edition;
}

void edition_release(const struct station *station, struct edition *edition)
{
    if (!edition || --edition->holders)
        return;
    release_buffers(station, (const cl_mem[]){edition->book, edition->bins}, 2);
    free(edition->groups.items);
    free(edition);
}

/* The facts and the index go last, so that their event stands for all. */
static cl_int queue_input(struct station *station, const struct trip *trip, cl_event *arrived)
{
    const struct lane *lane = &station->transfers;
    size_t index = sizeof(struct batch_facts) + trip->frame_count * sizeof(struct frame_place);
    cl_int status = CL_SUCCESS;
    for (size_t i = 0; !status && i <= trip->transfers.count; i++) {
        bool last = i == trip->transfers.count;
        struct transfer transfer =
            last ? (struct transfer){trip->input.mapped, 0, index} : trip->transfers.items[i];
        status = lane->cl->EnqueueWriteBuffer(lane->queue, trip->input.on_device, CL_FALSE,
                                              transfer.to, transfer.length, transfer.from, 0, NULL,
                                              last ? arrived : NULL);
        counter_add(station->counters, COUNTER_OFFLOAD_SENT, transfer.length);
    }
    return status ? status : lane->cl->Flush(lane->queue);
}

/* By the packets' time, since a device has no clock. */
static bool expiry_is_due(struct station *station, const struct trip *trip)
{
    bool due = trip->latest >= station->last_expiry + station->flow_timeout;
    if (due || trip->latest + station->flow_timeout < station->last_expiry)
        station->last_expiry = trip->latest;
    return due;
}

static cl_int queue_steps(struct station *station, const struct trip *trip, cl_event input)
{
    const cl_mem arguments[STEP_ARGUMENTS] = {trip->edition->book,
                                              trip->input.on_device,
                                              trip->results.on_device,
                                              station->flows,
                                              station->segments,
                                              station->waiting[station->sent % 2],
                                              station->waiting[(station->sent + 1) % 2],
                                              station->starts,
                                              station->order,
                                              trip->edition->bins};
    /* Any frame of the batch before may be waiting. */
    size_t items = (size_t)trip->frame_count + station->facts.frame_count;
    station->facts.frame_count = trip->frame_count;
    cl_uint dimensions = station->sent++ < station->driver->fail_after;
    cl_int status =
        queue_zeroing(&station->kernels, trip->results.on_device, sizeof(struct batch_results));
    for (enum step step = expiry_is_due(station, trip) ? STEP_EXPIRE : STEP_DECODE;
         !status && step < STEPS; step++, input = NULL)
        status =
            queue_step(station, step, arguments,
                       step == STEP_EXPIRE ? station->facts.flow_count : items, dimensions, input);
    return status;
}

static cl_int queue_results(const struct station *station, const struct lane *lane,
                            struct trip *trip, size_t words)
{
    size_t first = trip->words_asked * sizeof(uint32_t), size = words * sizeof(uint32_t) - first;
    trip->words_asked = words;
    counter_add(station->counters, COUNTER_OFFLOAD_RECEIVED, size);
    cl_int status = lane->cl->EnqueueReadBuffer(
        lane->queue, trip->results.on_device, CL_FALSE, first, size,
        (uint8_t *)trip->results.mapped + first, 0, NULL, &trip->arrival);
    return status ? status : lane->cl->Flush(lane->queue);
}

/* What was queued before the failure must not touch the blocks later. */
static void give_up(const struct station *station, struct trip *trip, const char *doing,
                    cl_int status)
{
    const struct opencl *cl = station->kernels.cl;
    cl->Finish(station->transfers.queue);
    cl->Finish(station->kernels.queue);
    if (trip->arrival)
        event_await(cl, &trip->arrival);
    device_fail(station->kernels.device, doing, status);
}

void station_send(struct station *station, struct trip *trip)
{
    if (station->kernels.device->failed || !trip->frame_count)
        return;
    struct batch_facts *facts = trip->input.mapped;
    *facts = station->facts;
    facts->frame_count = trip->frame_count;
    facts->edition = trip->edition->number;
    cl_event input = NULL;
    cl_int status = queue_input(station, trip, &input);
    status = status ? status : queue_steps(station, trip, input);
    if (input)
        station->kernels.cl->ReleaseEvent(input);
    size_t words = MIN_OF(trip_digest_words(trip) + station->usual_words, facts->result_words);
    status = status ? status : queue_results(station, &station->kernels, trip, words);
    if (status)
        give_up(station, trip, "take a batch", status);
}

size_t station_receive(struct station *station, struct trip *trip)
{
    if (!trip->arrival)
        return 0;
    const struct batch_results *results = trip->results.mapped;
    cl_int status = event_await(station->kernels.cl, &trip->arrival);
    size_t words = status ? 0 : MIN_OF(results->used, station->facts.result_words);
    if (words > trip->words_asked) {
        status = queue_results(station, &station->transfers, trip, words);
        status = status ? status : event_await(station->kernels.cl, &trip->arrival);
    }
    if (status) {
        give_up(station, trip, "search a batch", status);
        return 0;
    }
    size_t more = words - MIN_OF(words, trip_digest_words(trip));
    station->usual_words = more + more / 2;
    return words;
}

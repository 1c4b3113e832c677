/* A batch's way to a device and back. Each has its own queue, so its transfers overlap others'. */
#include <stdlib.h>

#include "devices.h"
#include "opencl.h"

enum { USUAL_HITS = 4096 }; /* these come back unasked; more take a second transfer */

struct opencl_shipment {
    struct shipment shipment; /* first */
    struct driver *driver;
    struct lane lane;
    cl_kernel kernel;
    size_t group_size;
    cl_uint capacity;
    struct mirror bytes, stretches, results; /* the first result is their count */
    cl_event arrival;                        /* NULL unless it is out */
};

static cl_int queue_kernel(const struct opencl_shipment *self, cl_mem automata, size_t items,
                           cl_uint dimensions)
{
    const struct opencl *cl = &self->driver->cl;
    cl_uint stretches = (cl_uint)self->shipment.stretch_count;
    cl_uint pieces = (cl_uint)self->shipment.piece_count;
    const struct {
        size_t size;
        const void *value;
    } arguments[] = {
        {sizeof(cl_mem), &automata},
        {sizeof(cl_mem), &self->bytes.on_device},
        {sizeof(cl_mem), &self->stretches.on_device},
        {sizeof stretches, &stretches},
        {sizeof pieces, &pieces},
        {sizeof(cl_mem), &self->results.on_device},
        {sizeof self->capacity, &self->capacity},
    };
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; !status && i < COUNT_OF(arguments); i++)
        status = cl->SetKernelArg(self->kernel, i, arguments[i].size, arguments[i].value);
    items = (items + self->group_size - 1) / self->group_size * self->group_size;
    return status ? status
                  : cl->EnqueueNDRangeKernel(self->lane.queue, self->kernel, dimensions, NULL,
                                             &items, &self->group_size, 0, NULL, NULL);
}

static cl_int equip(struct opencl_shipment *self, struct shipment_limits limits)
{
    const struct opencl *cl = &self->driver->cl;
    const struct device *device = self->lane.device;
    cl_int status = lane_open(&self->lane);
    if (!status)
        self->kernel = cl->CreateKernel(device->program, "scan", &status);
    if (!status)
        status = cl->GetKernelWorkGroupInfo(self->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof self->group_size, &self->group_size, NULL);
    if (!status)
        status = mirror_init(&self->lane, &self->bytes, CL_MEM_READ_ONLY, limits.bytes);
    if (!status)
        status = mirror_init(&self->lane, &self->stretches, CL_MEM_READ_ONLY,
                             limits.stretches * sizeof(struct stretch));
    if (!status)
        status = mirror_init(&self->lane, &self->results, CL_MEM_READ_WRITE,
                             (1 + limits.hits) * sizeof(struct hit));
    self->group_size = MIN_OF(self->group_size, GROUP_SIZE);
    self->capacity = (cl_uint)limits.hits;
    self->shipment =
        (struct shipment){.bytes = self->bytes.mapped, .stretches = self->stretches.mapped};
    return status;
}

/* Drivers finish compiling at the first launch of a size, which must not be while packets wait. */
static cl_int warm_up(const struct opencl_shipment *self, size_t most_pieces)
{
    cl_int status = queue_kernel(self, self->bytes.on_device, 1, 1);
    if (!status)
        status = queue_kernel(self, self->bytes.on_device, most_pieces, 1);
    return status ? status : self->driver->cl.Finish(self->lane.queue);
}

struct shipment *shipment_new(struct driver *driver, unsigned number, struct shipment_limits limits,
                              struct error *error)
{
    struct opencl_shipment *self = must_allocate(1, sizeof *self);
    self->driver = driver;
    self->lane = (struct lane){&driver->cl, &driver->devices[number % driver->device_count], NULL};
    cl_int status = equip(self, limits);
    if (!status)
        status = warm_up(self, limits.stretches + limits.bytes / SHORTEST_PIECE);
    if (!status)
        return &self->shipment;
    error_set(error,
              "OpenCL device %u (%s) cannot set up a batch, with error %d; try a smaller "
              "opencl.batch-size or fewer threads",
              self->lane.device->number, self->lane.device->name, status);
    shipment_free(&self->shipment);
    return NULL;
}

void shipment_free(struct shipment *shipment)
{
    struct opencl_shipment *self = (struct opencl_shipment *)shipment;
    if (!self)
        return;
    INVARIANT(!self->arrival);
    mirror_destroy(&self->lane, &self->results);
    mirror_destroy(&self->lane, &self->stretches);
    mirror_destroy(&self->lane, &self->bytes);
    if (self->kernel)
        self->driver->cl.ReleaseKernel(self->kernel);
    lane_close(&self->lane);
    free(self);
}

static cl_int queue_upload(const struct opencl_shipment *self, const struct mirror *mirror,
                           size_t size)
{
    return self->driver->cl.EnqueueWriteBuffer(self->lane.queue, mirror->on_device, CL_FALSE, 0,
                                               size, mirror->mapped, 0, NULL, NULL);
}

static cl_int queue_download(struct opencl_shipment *self, size_t hits)
{
    const struct opencl *cl = &self->driver->cl;
    cl_int status = cl->EnqueueReadBuffer(self->lane.queue, self->results.on_device, CL_FALSE, 0,
                                          (1 + hits) * sizeof(struct hit), self->results.mapped, 0,
                                          NULL, &self->arrival);
    return status ? status : cl->Flush(self->lane.queue);
}

/* What was queued before the failure must not touch the pinned memory later. */
static void give_up(struct opencl_shipment *self, const char *doing, cl_int status)
{
    self->driver->cl.Finish(self->lane.queue);
    if (self->arrival)
        event_await(&self->driver->cl, &self->arrival);
    device_fail(self->lane.device, doing, status);
}

void shipment_send(struct shipment *shipment, const struct driver_copy *automata)
{
    struct opencl_shipment *self = (struct opencl_shipment *)shipment;
    if (self->lane.device->failed)
        return;
    *(struct hit *)self->results.mapped = (struct hit){0};
    cl_int status = queue_upload(self, &self->results, sizeof(struct hit));
    if (!status)
        status = queue_upload(self, &self->bytes, shipment->byte_count);
    if (!status)
        status =
            queue_upload(self, &self->stretches, shipment->stretch_count * sizeof(struct stretch));
    /* A launch of no dimensions makes the driver itself report the failure that a test asks for. */
    cl_uint dimensions = self->lane.device->launches++ < self->driver->fail_after;
    if (!status)
        status = queue_kernel(self, automata->automata[self->lane.device - self->driver->devices],
                              shipment->piece_count, dimensions);
    if (!status)
        status = queue_download(self, MIN_OF(self->capacity, USUAL_HITS));
    if (status)
        give_up(self, "take a batch", status);
}

bool shipment_is_back(const struct shipment *shipment)
{
    const struct opencl_shipment *self = (const struct opencl_shipment *)shipment;
    return event_is_over(&self->driver->cl, self->arrival);
}

enum shipment_fate shipment_receive(struct shipment *shipment, struct hit **hits, size_t *count)
{
    struct opencl_shipment *self = (struct opencl_shipment *)shipment;
    struct hit *results = self->results.mapped;
    if (!self->arrival)
        return SHIPMENT_FAILED;
    cl_int status = event_await(&self->driver->cl, &self->arrival);
    *hits = results + 1;
    *count = status ? 0 : results->scan;
    if (*count > self->capacity)
        return SHIPMENT_OVERFLOWED;
    if (*count > USUAL_HITS) {
        status = queue_download(self, *count);
        status = status ? status : event_await(&self->driver->cl, &self->arrival);
    }
    if (!status)
        return SHIPMENT_SCANNED;
    give_up(self, "scan a batch", status);
    return SHIPMENT_FAILED;
}

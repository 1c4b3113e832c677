/* The inside of the driver. The library is loaded on demand, so Sounder runs where it is absent. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdatomic.h>

#include "driver.h"

enum {
    MOST_DEVICES = 16,
    GROUP_SIZE = 64, /* work items: a whole number of warps or wavefronts on every maker's GPU */
};

// clang-format off
#define OPENCL_FUNCTIONS(EACH)                                                                     \
    EACH(BuildProgram) EACH(CreateBuffer) EACH(CreateCommandQueue) EACH(CreateContext)             \
    EACH(CreateKernel) EACH(CreateProgramWithSource) EACH(EnqueueMapBuffer)                        \
    EACH(EnqueueNDRangeKernel) EACH(EnqueueReadBuffer) EACH(EnqueueUnmapMemObject)                 \
    EACH(EnqueueWriteBuffer) EACH(Finish) EACH(Flush) EACH(GetDeviceIDs) EACH(GetDeviceInfo)       \
    EACH(GetEventInfo) EACH(GetKernelWorkGroupInfo) EACH(GetPlatformIDs)                           \
    EACH(GetProgramBuildInfo) EACH(ReleaseCommandQueue) EACH(ReleaseContext) EACH(ReleaseEvent)    \
    EACH(ReleaseKernel) EACH(ReleaseMemObject) EACH(ReleaseProgram) EACH(SetKernelArg)             \
    EACH(WaitForEvents) EACH(EnqueueFillBuffer)
// clang-format on

struct opencl {
#define DECLARE(name) __typeof__(cl##name) *(name);
    OPENCL_FUNCTIONS(DECLARE)
#undef DECLARE
};

struct device {
    cl_device_id id;
    cl_context context;
    cl_program program;
    unsigned number; /* among all of the machine's */
    char name[128];
    atomic_bool failed; /* for good */
    _Atomic uint64_t launches;
};

struct driver {
    struct opencl cl;
    struct device devices[MOST_DEVICES];
    unsigned device_count;
    uint64_t fail_after; /* launches on a device, for tests */
};

struct driver_copy {
    struct driver *driver;
    cl_mem automata[MOST_DEVICES]; /* NULL where the device has failed */
};

/* What a driver is opened for. */
struct program {
    const char *source, *doing;
    bool one_device; /* the first of those that the settings choose */
};

struct driver *opencl_open(const struct program *program, const struct settings *settings,
                           struct error *error);
void opencl_close(struct driver *driver);

struct lane {
    const struct opencl *cl;
    struct device *device;
    cl_command_queue queue; /* in order */
};

cl_int lane_open(struct lane *lane);
void lane_close(const struct lane *lane);

/* A buffer on the device, and pinned memory of the same size that transfers can use directly. */
struct mirror {
    cl_mem on_device, pinned;
    void *mapped;
};

/* Start it zeroed, and destroy it after a failure too. */
cl_int mirror_init(const struct lane *lane, struct mirror *mirror, cl_mem_flags access,
                   size_t size);
void mirror_destroy(const struct lane *lane, const struct mirror *mirror);

/* True for NULL. */
bool event_is_over(const struct opencl *cl, cl_event event);
/* Then releases it, and sets it to NULL. */
cl_int event_await(const struct opencl *cl, cl_event *event);

/* Any thread. Warns the first time. */
void device_fail(struct device *device, const char *doing, cl_int status);

/* See struct driver_type. */
struct shipment *shipment_new(struct driver *driver, unsigned number, struct shipment_limits limits,
                              struct error *error);
void shipment_free(struct shipment *shipment);
void shipment_send(struct shipment *shipment, const struct driver_copy *automata);
bool shipment_is_back(const struct shipment *shipment);
enum shipment_fate shipment_receive(struct shipment *shipment, struct hit **hits, size_t *count);

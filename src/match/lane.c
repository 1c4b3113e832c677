/* A queue of commands to a device, and the memory that its transfers use. */
#include "opencl.h"

cl_int lane_open(struct lane *lane)
{
    cl_int status = CL_SUCCESS;
    lane->queue = lane->cl->CreateCommandQueue(lane->device->context, lane->device->id, 0, &status);
    return status;
}

void lane_close(const struct lane *lane)
{
    if (lane->queue)
        lane->cl->ReleaseCommandQueue(lane->queue);
}

cl_int mirror_init(const struct lane *lane, struct mirror *mirror, cl_mem_flags access, size_t size)
{
    const struct opencl *cl = lane->cl;
    cl_context context = lane->device->context;
    cl_int status = CL_SUCCESS;
    mirror->on_device = cl->CreateBuffer(context, access, size, NULL, &status);
    if (!status)
        mirror->pinned = cl->CreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, size, NULL, &status);
    if (!status)
        mirror->mapped =
            cl->EnqueueMapBuffer(lane->queue, mirror->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                 0, size, 0, NULL, NULL, &status);
    return status;
}

void mirror_destroy(const struct lane *lane, const struct mirror *mirror)
{
    const struct opencl *cl = lane->cl;
    if (mirror->mapped) {
        cl->EnqueueUnmapMemObject(lane->queue, mirror->pinned, mirror->mapped, 0, NULL, NULL);
        cl->Finish(lane->queue);
    }
    if (mirror->pinned)
        cl->ReleaseMemObject(mirror->pinned);
    if (mirror->on_device)
        cl->ReleaseMemObject(mirror->on_device);
}

bool event_is_over(const struct opencl *cl, cl_event event)
{
    cl_int state = CL_COMPLETE;
    if (event)
        cl->GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state <= CL_COMPLETE; /* errors are negative */
}

cl_int event_await(const struct opencl *cl, cl_event *event)
{
    cl_int status = cl->WaitForEvents(1, event);
    cl->ReleaseEvent(*event);
    *event = NULL;
    return status;
}

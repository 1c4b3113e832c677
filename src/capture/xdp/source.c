/* AF_XDP capture: a socket on each of an interface's queues, merged by the driver's stamps. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../live.h"
#include "interface.h"
#include "queue.h"
#include "screen.h"
#include "sounder/clock.h"

enum {
    CHUNK_BYTES = 4096,   /* with its headroom, half of it is too small for some cards' zero-copy */
    USUAL_CHUNKS = 32768, /* over all queues */
    CHUNK_OVERHEAD = 256 + 22, /* the kernel's headroom, and Ethernet's header with two tags */
    FEWEST_CHUNKS = 64,
    FEWEST_USUAL_CHUNKS = 4096,
    /* The kernel frees the queues of a process that has ended a moment later. */
    BUSY_TRIES = 40,
    BUSY_PAUSE_MILLISECONDS = 50,
    CLOCK_STEP_NANOSECONDS = 1000000,
};

struct sockets {
    struct xdp_settings settings;
    struct screen *screen; /* or NULL */
    struct interface_shape shape;
    unsigned bound_to; /* the kernel's index of the interface; 0 while there are no sockets */
    int link, promiscuity;
    uint8_t *memory; /* each queue's in turn */
    size_t queue_bytes;
    struct xdp_queue *queues;
    unsigned queue_count; /* that are open */
    unsigned turn;        /* the queue that was looked at last */
    bool told_of_stamps;
    size_t batches_out;
    uint64_t wall_offset, unserved;
};

static struct queue_shape choose_shape(const struct sockets *sockets)
{
    static const uint16_t bind_flags[] = {0, XDP_COPY, XDP_ZEROCOPY};
    uint64_t wanted = sockets->settings.ring_size;
    if (!wanted)
        wanted = MAX_OF(USUAL_CHUNKS / sockets->shape.queues, FEWEST_USUAL_CHUNKS);
    unsigned longest = sockets->shape.mtu + CHUNK_OVERHEAD;
    struct queue_shape shape = {
        .chunks = FEWEST_CHUNKS,
        .chunk_bytes = CHUNK_BYTES,
        .bind_flags = bind_flags[sockets->settings.bind],
        .long_frames = longest > CHUNK_BYTES,
    };
    while (shape.chunks < wanted)
        shape.chunks *= 2;
    return shape;
}

static void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void disconnect(struct port *port)
{
    struct sockets *sockets = port->state;
    close_descriptor(&sockets->link);
    close_descriptor(&sockets->promiscuity);
    while (sockets->queue_count)
        xdp_queue_close(&sockets->queues[--sockets->queue_count]);
    if (sockets->memory)
        munmap(sockets->memory, sockets->queue_bytes * sockets->shape.queues);
    free(sockets->queues);
    sockets->queues = NULL;
    sockets->memory = NULL;
    sockets->bound_to = 0;
}

static bool open_next_queue(const struct port *port, struct queue_shape shape, struct error *error)
{
    struct sockets *sockets = port->state;
    unsigned number = sockets->queue_count;
    struct xdp_queue *queue = &sockets->queues[number];
    *queue = (struct xdp_queue){.shape = shape,
                                .memory = sockets->memory + number * sockets->queue_bytes};
    for (unsigned tries = 1; !xdp_queue_open(queue, port->name, number); tries++) {
        if (errno != EBUSY || tries == BUSY_TRIES)
            return xdp_failed_to(shape.long_frames && errno == EINVAL
                                     ? "open an AF_XDP socket (this MTU needs Linux 6.6 or later)"
                                     : "open an AF_XDP socket",
                                 error);
        clock_sleep(BUSY_PAUSE_MILLISECONDS * MILLISECONDS);
    }
    sockets->queue_count++;
    int socket = xsk_socket__fd(queue->socket);
    struct epoll_event event = {.events = EPOLLIN};
    return (epoll_ctl(port->descriptor, EPOLL_CTL_ADD, socket, &event) == 0 &&
            xdp_driver_serve(port->shared, port->number, number, socket)) ||
           xdp_failed_to("direct packets to the socket", error);
}

static bool open_queues(struct port *port, struct error *error)
{
    struct sockets *sockets = port->state;
    if (sockets->shape.queues > XDP_MOST_QUEUES)
        return error_set(error, "it has more than %d queues; lower that with `ethtool -L`",
                         XDP_MOST_QUEUES);
    struct queue_shape shape = choose_shape(sockets);
    sockets->queue_bytes = (size_t)shape.chunks * shape.chunk_bytes;
    void *memory = mmap(NULL, sockets->queue_bytes * sockets->shape.queues, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return xdp_failed_to("make the rings (lower af-xdp's ring-size)", error);
    sockets->memory = memory;
    sockets->queues = must_allocate(sockets->shape.queues, sizeof *sockets->queues);
    while (sockets->queue_count < sockets->shape.queues)
        if (!open_next_queue(port, shape, error))
            return false;
    return true;
}

static bool attach(const struct port *port, struct error *error)
{
    struct sockets *sockets = port->state;
    if (!sockets->settings.not_promiscuous) {
        sockets->promiscuity = interface_make_promiscuous(port->kernel_index);
        if (sockets->promiscuity < 0)
            return xdp_failed_to("make it promiscuous", error);
    }
    sockets->link =
        xdp_driver_attach(port->shared, port->number, port->kernel_index, sockets->settings.attach);
    return sockets->link >= 0 || xdp_failed_to("attach the XDP program", error);
}

/* Sockets and program stay on an interface that only went down. */
static bool xdp_resume(struct port *port, struct error *error)
{
    struct sockets *sockets = port->state;
    if (sockets->bound_to == port->kernel_index)
        return true;
    if (sockets->batches_out)
        return error_set(error, "its earlier packets are still being inspected");
    disconnect(port);
    if (!interface_measure(port->name, &sockets->shape, error) ||
        !(sockets->settings.force || interface_check_unused(port->name, error)) ||
        !open_queues(port, error) || !attach(port, error)) {
        disconnect(port);
        return false;
    }
    sockets->bound_to = port->kernel_index;
    return true;
}

static bool xdp_open(struct port *port, const struct port_settings *settings, struct error *error)
{
    struct sockets *sockets = port->state = must_allocate(1, sizeof *sockets);
    sockets->link = sockets->promiscuity = -1;
    sockets->wall_offset = clock_wall() - clock_steady();
    port->max_wait = max_wait_for(0);
    port->descriptor = epoll_create1(EPOLL_CLOEXEC); /* of the queues' sockets */
    if (!port->kernel_index)
        return error_set(error, "name each interface with its own -i, or use --capture pcap");
    if (port->fanout_group)
        return error_set(error, "XDP capture cannot fan out; use --capture afpacket");
    if (port->filter && !(sockets->screen = screen_new(port->filter, error)))
        return false;
    /* Also while it is down: the privileges may be gone when it comes up. */
    return xdp_settings_read(&sockets->settings, settings, error) && xdp_resume(port, error);
}

static bool xdp_interrupted(struct port *port)
{
    struct sockets *sockets = port->state;
    int cause = 0;
    socklen_t length = sizeof cause;
    if (!sockets->bound_to)
        return false;
    /* The kernel reports an error only once the interface has left. */
    if (getsockopt(xsk_socket__fd(sockets->queues[0].socket), SOL_SOCKET, SO_ERROR, &cause,
                   &length) == 0 &&
        cause)
        sockets->bound_to = 0;
    return cause != 0;
}

/* Follows the wall clock's steps, but not the jitter of reading two clocks. */
static uint64_t read_clocks(struct sockets *sockets)
{
    uint64_t now = clock_steady(), offset = clock_wall() - now;
    if (offset - sockets->wall_offset + CLOCK_STEP_NANOSECONDS > 2ULL * CLOCK_STEP_NANOSECONDS &&
        clock_steady() - now < CLOCK_STEP_NANOSECONDS / 2)
        sockets->wall_offset = offset;
    return now;
}

/*
 * Frames after `now` wait, since a queue that was just found empty may have got an earlier one.
 * Without the program's stamps, the queues take turns.
 */
static struct xdp_queue *find_earliest(struct sockets *sockets, uint64_t now)
{
    struct xdp_queue *earliest = NULL;
    uint64_t time = now;
    for (unsigned i = 0; i < sockets->queue_count; i++) {
        sockets->turn = sockets->turn + 1 < sockets->queue_count ? sockets->turn + 1 : 0;
        struct xdp_queue *queue = &sockets->queues[sockets->turn];
        const uint8_t *frame = xdp_queue_peek(queue, now);
        if (!frame)
            continue;
        struct xdp_stamp stamp = xdp_stamp_of(frame);
        if (!stamp.by_program)
            return queue;
        if (stamp.time <= time) {
            earliest = queue;
            time = stamp.time;
        }
    }
    return earliest;
}

static uint64_t time_of(const struct port *port, const uint8_t *frame, uint64_t now)
{
    struct sockets *sockets = port->state;
    struct xdp_stamp stamp = xdp_stamp_of(frame);
    uint64_t earliest = stamp.time + sockets->wall_offset, latest = now + sockets->wall_offset;
    if (stamp.by_program)
        return earliest;
    if (!sockets->told_of_stamps)
        log_notice("the kernel or the driver of %s does not pass on XDP metadata, so packets are "
                   "timed as they are read, and have no order across queues",
                   port->name);
    sockets->told_of_stamps = true;
    /* What may have come before the stop is still to be inspected. */
    return earliest <= port->stop_time ? MIN_OF(latest, port->stop_time) : latest;
}

static void give_back_frame(const struct sockets *sockets, const uint8_t *frame)
{
    size_t number = ((uintptr_t)frame - (uintptr_t)sockets->memory) / sockets->queue_bytes;
    if (LIKELY(number < sockets->queue_count))
        xdp_queue_give_back(&sockets->queues[number], frame);
    else
        xdp_copy_free(frame);
}

static void flush_queues(const struct sockets *sockets)
{
    for (unsigned i = 0; i < sockets->queue_count; i++)
        xdp_queue_flush(&sockets->queues[i]);
}

static bool xdp_take(struct port *port, struct port_batch *taken)
{
    struct sockets *sockets = port->state;
    struct batch *batch = &taken->batch;
    uint64_t now = read_clocks(sockets);
    for (size_t bytes = 0; batch->count < BLOCK_MAX_FRAMES && bytes < BLOCK_BYTES;) {
        struct xdp_queue *queue = find_earliest(sockets, now);
        if (!queue)
            break;
        struct slice frame = xdp_queue_take(queue);
        if (sockets->screen && !screen_passes(sockets->screen, frame)) {
            counter_bump(port->counters, COUNTER_CAPTURE_FILTERED);
            give_back_frame(sockets, frame.data);
            continue;
        }
        batch->frames[batch->count++] = (struct frame){.data = frame.data,
                                                       .time = time_of(port, frame.data, now),
                                                       .length = (uint32_t)frame.length,
                                                       .wire_length = (uint32_t)frame.length,
                                                       .link = LINK_ETHERNET,
                                                       .interface = port->number};
        bytes += frame.length;
    }
    flush_queues(sockets);
    sockets->batches_out += batch->count > 0;
    return batch->count > 0;
}

static void xdp_give_back(struct port *port, struct port_batch *taken)
{
    struct sockets *sockets = port->state;
    for (size_t i = 0; i < taken->batch.count; i++)
        give_back_frame(sockets, taken->batch.frames[i].data);
    flush_queues(sockets);
    sockets->batches_out--;
}

static uint64_t xdp_new_drops(struct port *port)
{
    struct sockets *sockets = port->state;
    const struct xdp_driver *driver = port->shared;
    uint64_t unserved = __atomic_load_n(&driver->control->unserved[port->number], __ATOMIC_RELAXED);
    uint64_t drops = unserved - sockets->unserved;
    sockets->unserved = unserved;
    for (unsigned i = 0; i < sockets->queue_count; i++)
        drops += xdp_queue_new_drops(&sockets->queues[i]);
    return drops;
}

static unsigned xdp_ring_percent(const struct port *port)
{
    const struct sockets *sockets = port->state;
    unsigned fullest = 0;
    for (unsigned i = 0; i < sockets->queue_count; i++) {
        unsigned percent = xdp_queue_percent(&sockets->queues[i]);
        fullest = MAX_OF(fullest, percent);
    }
    return fullest;
}

static void xdp_close(struct port *port)
{
    struct sockets *sockets = port->state;
    disconnect(port);
    close_descriptor(&port->descriptor);
    screen_free(sockets->screen);
    free(sockets);
}

static const struct live_driver live_driver = {
    .section = "af-xdp",
    .open = xdp_open,
    .resume = xdp_resume,
    .interrupted = xdp_interrupted,
    .take = xdp_take,
    .give_back = xdp_give_back,
    .new_drops = xdp_new_drops,
    .ring_percent = xdp_ring_percent,
    .close = xdp_close,
};

static struct capture *open_source(const struct capture_options *options, struct error *error)
{
    struct xdp_driver *driver = xdp_driver_load(options->settings, error);
    if (!driver)
        return NULL;
    struct capture *capture = live_open(&capture_xdp, &live_driver, driver, options, error);
    if (capture)
        capture->bypass = &driver->bypass;
    else
        xdp_driver_free(driver);
    return capture;
}

static void close_source(struct capture *capture)
{
    struct xdp_driver *driver = (struct xdp_driver *)capture->bypass;
    live_close(capture);
    xdp_driver_free(driver);
}

const struct capture_source capture_xdp = {
    .name = "xdp",
    .help = "AF_XDP sockets; the driver drops encrypted traffic that no rule needs",
    .live = true,
    .in_driver = true,
    .open = open_source,
    .next = live_next,
    .release = live_release,
    .close = close_source,
};

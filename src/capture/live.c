/*
 * Merges the ports of a live source by time. A tap that splits the directions delivers a request
 * and its answer through different rings, each with its own delay. So while some port has nothing,
 * the others' frames wait until it can no longer bring an earlier one.
 */
#include "live.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "sounder/clock.h"

#define TEND_INTERVAL (100 * MILLISECONDS)

enum {
    HELD_WAIT_MILLISECONDS = 5,
    PRESSED_RING_PERCENT = 50, /* from here on, order counts less than room */
};

struct live_block {
    struct capture_block block;
    struct live_block *next_spare;
    struct port_batch *first_finished, *last_finished; /* go back with this block */
    struct arena segments;                             /* the frames that the splitter made */
    struct batch batch;
};

/* Edge-triggered, since a ring reads as ready for as long as its newest block is out. */
static void watch(const struct live *live, const struct port *port)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    if (port->descriptor >= 0)
        (void)epoll_ctl(live->events, EPOLL_CTL_ADD, port->descriptor, &event);
}

void live_tend(struct live *live, uint64_t now)
{
    live->tended_at = now;
    for (struct port *port = live->ports; port < live->ports + live->port_count; port++) {
        port_tend(port, now);
        watch(live, port); /* it may have a new descriptor */
    }
}

void live_tend_if_due(struct live *live, uint64_t now)
{
    if (now >= live->tended_at + TEND_INTERVAL)
        live_tend(live, now);
}

bool live_wait(const struct live *live, int milliseconds, struct error *error)
{
    struct epoll_event events[CAPTURE_MAX_INTERFACES];
    return epoll_wait(live->events, events, CAPTURE_MAX_INTERFACES, milliseconds) >= 0 ||
           errno == EINTR || error_set(error, "cannot wait for packets: %s", strerror(errno));
}

static void finish_batch(struct live_block *block, struct port *port)
{
    struct port_batch *batch = port->current;
    batch->next = NULL;
    *(block->first_finished ? &block->last_finished->next : &block->first_finished) = batch;
    block->last_finished = batch;
    port->current = NULL;
}

static uint64_t next_time(const struct port *port)
{
    return port->current->batch.frames[port->current->merged].time;
}

/* The port with the earliest frame, and how far it may go before another port has its turn. */
struct turn {
    struct port *port;
    uint64_t until;
    bool some_port_empty;
};

static struct turn find_turn(struct live *live)
{
    struct turn turn = {.until = UINT64_MAX};
    for (struct port *port = live->ports; port < live->ports + live->port_count; port++) {
        if (!port_refill(port)) {
            turn.some_port_empty |= port->up;
        } else if (turn.port && next_time(port) >= next_time(turn.port)) {
            turn.until = MIN_OF(turn.until, next_time(port));
        } else {
            turn.until = turn.port ? next_time(turn.port) : UINT64_MAX;
            turn.port = port;
        }
    }
    return turn;
}

/* Returns the bytes moved. */
static size_t move_frames(struct live *live, struct live_block *block, struct port *port,
                          uint64_t until)
{
    struct port_batch *from = port->current;
    struct batch *to = &block->batch;
    size_t bytes = 0, before = to->count;
    while (from->merged < from->batch.count && to->count < BLOCK_MAX_FRAMES &&
           next_time(port) <= until) {
        const struct frame *frame = &from->batch.frames[from->merged];
        bytes += frame->length;
        if (UNLIKELY(frame->segment_size || frame->checksum >= FRAME_CHECKSUM_UNFINISHED))
            splitter_split(&live->splitter, frame, port->mtu, &from->split, &block->segments, to);
        else
            to->frames[to->count++] = *frame;
        from->merged += !from->split;
    }
    port->taken += to->count - before;
    if (from->merged == from->batch.count)
        finish_batch(block, port);
    return bytes;
}

enum merge_end { MERGED_ALL, MERGE_HELD, MERGE_FULL, MERGE_PAST_STOP };

static enum merge_end merge(struct live *live, struct live_block *block, uint64_t now,
                            uint64_t stop_time)
{
    for (size_t bytes = 0; bytes < BLOCK_BYTES / 2 && block->batch.count < BLOCK_MAX_FRAMES;) {
        struct turn turn = find_turn(live);
        if (!turn.port)
            return MERGED_ALL;
        uint64_t time = next_time(turn.port);
        bool clock_set_back = time > now + live->max_wait;
        if (turn.some_port_empty && !clock_set_back &&
            capture_ring_percent(&live->capture) < PRESSED_RING_PERCENT)
            turn.until = MIN_OF(turn.until, now - live->max_wait);
        if (time > turn.until)
            return MERGE_HELD;
        if (time > stop_time)
            return MERGE_PAST_STOP;
        bytes += move_frames(live, block, turn.port, MIN_OF(turn.until, stop_time));
    }
    return MERGE_FULL;
}

enum capture_status live_next(struct capture *capture, bool wait, struct capture_block **block,
                              struct error *error)
{
    struct live *live = (struct live *)capture;
    uint64_t start = clock_steady();
    live_tend_if_due(live, start);
    if (!live->spare)
        live->spare = must_allocate(1, sizeof *live->spare);
    struct live_block *fresh = live->spare;
    fresh->batch.count = 0;

    for (;;) {
        uint64_t stop_time = live->stop_time;
        for (size_t i = 0; stop_time && i < live->port_count; i++)
            live->ports[i].stop_time = stop_time;
        uint64_t now = clock_wall();
        enum merge_end end = merge(live, fresh, now, stop_time ? stop_time : UINT64_MAX);
        if (fresh->batch.count)
            break;
        uint64_t waited = (clock_steady() - start) / MILLISECONDS;
        /* The difference wraps if the clock was set back, which also ends the wait. */
        if (end == MERGE_PAST_STOP ||
            (stop_time && end == MERGED_ALL && now - stop_time > live->max_wait)) {
            live_tend(live, start);
            return CAPTURE_END;
        }
        if (!wait || waited >= IDLE_WAIT_MILLISECONDS)
            return CAPTURE_IDLE;
        int timeout = end == MERGE_HELD || stop_time ? HELD_WAIT_MILLISECONDS
                                                     : IDLE_WAIT_MILLISECONDS - (int)waited;
        if (!live_wait(live, timeout, error))
            return CAPTURE_FAILED;
    }
    live->spare = fresh->next_spare;
    fresh->block = (struct capture_block){fresh->batch.frames, fresh->batch.count};
    *block = &fresh->block;
    return CAPTURE_BLOCK;
}

bool live_poll(struct capture *capture, uint64_t now)
{
    struct live *live = (struct live *)capture;
    live_tend_if_due(live, now);
    bool ready = atomic_load_explicit(&live->stop_time, memory_order_relaxed);
    for (const struct port *port = live->ports; port < live->ports + live->port_count; port++)
        ready = ready || port->current || port->driver->is_ready(port);
    return ready;
}

int live_descriptor(const struct capture *capture)
{
    return ((const struct live *)capture)->events;
}

void live_forget_arrivals(struct capture *capture)
{
    struct epoll_event events[CAPTURE_MAX_INTERFACES];
    (void)epoll_wait(live_descriptor(capture), events, CAPTURE_MAX_INTERFACES, 0);
}

void live_release(struct capture *capture, struct capture_block *block)
{
    struct live *live = (struct live *)capture;
    struct live_block *used = (struct live_block *)block;
    while (used->first_finished) {
        struct port_batch *batch = used->first_finished;
        used->first_finished = batch->next;
        port_give_back(batch);
    }
    arena_reset(&used->segments);
    used->next_spare = live->spare;
    live->spare = used;
}

void live_close(struct capture *capture)
{
    struct live *live = (struct live *)capture;
    while (live->spare) {
        struct live_block *block = live->spare;
        live->spare = block->next_spare;
        arena_free(&block->segments);
        free(block);
    }
    for (size_t i = 0; i < live->port_count; i++)
        port_close(&live->ports[i]);
    if (live->events >= 0)
        close(live->events);
    free(live);
}

bool live_init(struct live *live, const struct capture_source *source,
               const struct capture_options *options, struct error *error)
{
    live->capture.source = source;
    live->events = epoll_create1(EPOLL_CLOEXEC);
    if (live->events < 0)
        return error_set(error, "cannot wait for packets: %s", strerror(errno));
    if (options->input_count < 1 || options->input_count > CAPTURE_MAX_INTERFACES)
        return error_set(error, "name 1 to %d interfaces with -i", CAPTURE_MAX_INTERFACES);
    for (size_t i = 0; i < options->input_count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(options->inputs[earlier], options->inputs[i]) == 0)
                return error_set(error, "%s is named twice; name it once", options->inputs[i]);
    live->splitter.counters = &live->capture.counters;
    return tunnel_ports_read(&live->splitter.ports, options->settings, error);
}

struct port *live_add_port(struct live *live, const struct live_driver *driver, void *shared)
{
    struct port *port = &live->ports[live->port_count];
    port->driver = driver;
    port->shared = shared;
    port->counters = &live->capture.counters;
    port->tunnel_ports = &live->splitter.ports;
    port->number = (uint8_t)live->port_count++;
    return port;
}

bool live_open_ports(struct live *live, const struct live_driver *driver, void *shared,
                     const struct capture_options *options, struct error *error)
{
    for (size_t i = 0; i < options->input_count; i++) {
        struct port *port = live_add_port(live, driver, shared);
        if (!port_open(port, options->inputs[i], options, error))
            return false;
        live->max_wait = MAX_OF(live->max_wait, port->max_wait);
    }
    return true;
}

struct capture *live_open(const struct capture_source *source, const struct live_driver *driver,
                          void *shared, const struct capture_options *options, struct error *error)
{
    struct live *live = must_allocate(1, sizeof *live);
    if (live_init(live, source, options, error) &&
        live_open_ports(live, driver, shared, options, error))
        return &live->capture;
    live_close(&live->capture);
    return NULL;
}

static bool add_up_members(const struct capture *capture, size_t index,
                           struct interface_statistics *statistics)
{
    if (!capture_interface(capture->members[0], index, statistics))
        return false;
    struct interface_statistics more;
    for (size_t i = 1;
         i < capture->member_count && capture_interface(capture->members[i], index, &more); i++) {
        statistics->packets += more.packets;
        statistics->drops += more.drops;
        statistics->ring_percent = MAX_OF(statistics->ring_percent, more.ring_percent);
        statistics->up &= more.up;
    }
    return true;
}

bool capture_interface(const struct capture *capture, size_t index,
                       struct interface_statistics *statistics)
{
    INVARIANT(capture->source->live);
    if (capture->member_count)
        return add_up_members(capture, index, statistics);
    const struct live *live = (const struct live *)capture;
    if (index >= live->port_count)
        return false;
    const struct port *port = &live->ports[index];
    *statistics = (struct interface_statistics){port->name, port->packets, port->drops,
                                                port->ring_percent, port->up && port->carrier};
    return true;
}

unsigned capture_ring_percent(const struct capture *capture)
{
    INVARIANT(capture->source->live);
    if (capture->member_count)
        return rings_fullest_percent(capture);
    const struct live *live = (const struct live *)capture;
    unsigned fullest = 0;
    for (const struct port *port = live->ports; port < live->ports + live->port_count; port++) {
        unsigned percent = port->driver->ring_percent ? port->driver->ring_percent(port) : 0;
        fullest = MAX_OF(fullest, percent);
    }
    return fullest;
}

void capture_stop(struct capture *capture)
{
    INVARIANT(capture->source->live);
    for (size_t i = 0; i < capture->member_count; i++)
        capture_stop(capture->members[i]);
    if (capture->member_count)
        return;
    struct live *live = (struct live *)capture;
    uint64_t unset = 0;
    atomic_compare_exchange_strong(&live->stop_time, &unset, clock_wall());
}

/* The line of batches: one is being filled, up to two are out, and one is being handed on. */
#include <stdlib.h>

#include "parts.h"

enum { MOST_OUT = 2 };

struct line {
    struct flow_offload offload;    /* first, so that it and its capture stand for the whole */
    struct offload_options options; /* without the detector */
    struct station station;
    struct trip *filling, *handing, *spare;
    struct trip *out[MOST_OUT]; /* the oldest first */
    unsigned out_count;
    struct capture_block *block, rest; /* of the source, if some of it is in no trip yet */
    enum capture_status last_word;     /* the source's, which waits until all else is handed on */
    struct error failure;

    pthread_mutex_t edition_lock;
    struct edition *edition;
};

static void make_spare(struct line *line, struct trip *trip)
{
    trip_clear(&line->station, trip);
    trip->next = line->spare;
    line->spare = trip;
}

static void line_close(struct capture *capture)
{
    struct line *line = (struct line *)capture;
    INVARIANT(!line->out_count && !line->filling && !line->handing);
    while (line->spare) {
        struct trip *trip = line->spare;
        line->spare = trip->next;
        trip_free(&line->station, trip);
    }
    edition_release(&line->station, line->edition);
    station_close(&line->station);
    pthread_mutex_destroy(&line->edition_lock);
    free(line);
}

static void line_use(struct flow_offload *offload, const struct detector *detector)
{
    struct line *line = (struct line *)offload;
    struct offload_options options = line->options;
    options.detector = detector;
    options.threads = 1;
    struct edition *old = line->edition;
    struct edition *fresh = edition_new(&line->station, &options, old->number + 1);
    pthread_mutex_lock(&line->edition_lock);
    line->edition = fresh;
    pthread_mutex_unlock(&line->edition_lock);
    edition_release(&line->station, old);
}

static void send_trip(struct line *line)
{
    struct trip *trip = line->out[line->out_count++] = line->filling;
    line->filling = NULL;
    pthread_mutex_lock(&line->edition_lock);
    trip->edition = line->edition;
    trip->edition->holders++;
    pthread_mutex_unlock(&line->edition_lock);
    station_send(&line->station, trip);
}

static enum capture_status read_block(struct line *line, bool wait)
{
    struct capture *capture = line->options.capture;
    const struct capture_source *source = capture->source;
    enum capture_status status = (source->reserve ? source->reserve : source->next)(
        capture, wait, &line->block, &line->failure);
    if (status != CAPTURE_BLOCK) {
        line->block = NULL;
        return status;
    }
    if (source->load)
        source->load(capture, line->block);
    if (source->settle)
        source->settle(capture, line->block);
    line->rest = *line->block;
    return status;
}

static struct trip *take_spare(struct line *line)
{
    struct trip *trip = line->spare ? line->spare : trip_new(&line->station);
    line->spare = line->spare ? trip->next : NULL;
    return trip;
}

/* A batch leaves when it is full, or when the source has no more and the device is idle. */
static void keep_device_busy(struct line *line, bool wait)
{
    while (line->out_count < MOST_OUT) {
        if (!line->block && line->last_word <= CAPTURE_IDLE)
            line->last_word = read_block(line, wait && !line->filling && !line->out_count);
        if (!line->block)
            break;
        line->filling = line->filling ? line->filling : take_spare(line);
        bool has_room = trip_load(&line->station, line->filling, &line->rest, line->block);
        line->block = line->rest.count ? line->block : NULL;
        if (!has_room)
            send_trip(line);
    }
    if (line->filling && !line->out_count)
        send_trip(line);
}

static void receive_trip(struct line *line)
{
    struct station *station = &line->station;
    struct trip *trip = line->handing = line->out[0];
    line->out[0] = line->out[1];
    line->out_count--;
    if (trip->frame_count && !trip_unload(station, trip, station_receive(station, trip))) {
        device_fail(station->kernels.device, "give results that can be right", CL_INVALID_VALUE);
        counter_bump(line->station.counters, COUNTER_OFFLOAD_FAILURES);
    }
}

static enum capture_status line_next(struct capture *capture, bool wait,
                                     struct capture_block **block, struct error *error)
{
    struct line *line = (struct line *)capture;
    if (atomic_load_explicit(line->options.stopping, memory_order_relaxed) &&
        line->last_word <= CAPTURE_IDLE)
        line->last_word = CAPTURE_END;
    if (!line->handing) {
        keep_device_busy(line, wait);
        if (!line->out_count) {
            if (line->last_word == CAPTURE_FAILED)
                *error = line->failure;
            return line->last_word;
        }
        if (!wait && !event_is_over(line->station.kernels.cl, line->out[0]->arrival))
            return CAPTURE_IDLE;
        receive_trip(line);
        keep_device_busy(line, false);
    }
    struct trip *trip = line->handing;
    *block = &trip->views.items[trip->handed++].head.block;
    if (trip->handed == trip->views.count)
        line->handing = NULL;
    return CAPTURE_BLOCK;
}

static void line_release(struct capture *capture, struct capture_block *block)
{
    struct line *line = (struct line *)capture;
    const struct view *view = (const struct view *)block;
    if (view->finishes)
        line->options.capture->source->release(line->options.capture, view->finishes);
    if (++view->trip->released == view->trip->views.count)
        make_spare(line, view->trip);
}

static const struct capture_source source_line = {
    .name = "offload", .next = line_next, .release = line_release, .close = line_close};

struct flow_offload *line_open(const struct offload_options *options, struct error *error)
{
    struct line *line = must_allocate_aligned(1, sizeof *line);
    struct offload_limits limits;
    line->offload.capture.source = &source_line;
    line->offload.use = line_use;
    line->options = *options;
    line->options.detector = NULL;
    line->station.counters = &line->offload.capture.counters;
    pthread_mutex_init(&line->edition_lock, NULL);
    if (!offload_read_limits(options->settings, &limits, error) ||
        !station_open(&line->station, options->settings, &limits, error)) {
        line_close(&line->offload.capture);
        return NULL;
    }
    line->edition = edition_new(&line->station, options, 0);
    return &line->offload;
}

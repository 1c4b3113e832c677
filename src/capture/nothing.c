/* The source of a sensor that waits for captures to be submitted. */
#include <stdlib.h>

#include "sounder/capture.h"

static struct capture *nothing_open(const struct capture_options *options, struct error *error)
{
    (void)options, (void)error;
    struct capture *capture = must_allocate(1, sizeof *capture);
    capture->source = &capture_nothing;
    return capture;
}

static enum capture_status nothing_next(struct capture *capture, bool wait,
                                        struct capture_block **block, struct error *error)
{
    (void)capture, (void)wait, (void)block, (void)error;
    return CAPTURE_END;
}

static void nothing_close(struct capture *capture)
{
    free(capture);
}

const struct capture_source capture_nothing = {
    .name = "nothing", .open = nothing_open, .next = nothing_next, .close = nothing_close};

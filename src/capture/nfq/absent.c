/* In place of the queues, in a build without their library. */
#include "sounder/ways_in.h"

static struct capture *refuse(const struct capture_options *options, struct error *error)
{
    (void)options;
    error_set(error, "this build has no NFQUEUE; build it with libnetfilter_queue and libmnl");
    return NULL;
}

const struct capture_source capture_queues = {.name = "nfq", .live = true, .open = refuse};

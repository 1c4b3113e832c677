/* The settings under `offload`, which every build reads. */
#pragma once

#include "sounder/offload.h"

struct offload_limits {
    uint64_t packets, flows, flow_timeout;
    bool sorts;
};

bool offload_read_limits(const struct settings *settings, struct offload_limits *limits,
                         struct error *error);

/* line.c, in a build with OpenCL */
struct flow_offload *line_open(const struct offload_options *options, struct error *error);

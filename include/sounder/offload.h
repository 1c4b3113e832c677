/*
 * Flows on a device, after GASPP. An offload is a source that stands in front of another. It
 * gathers that one's blocks into batches of thousands of packets, which the device decodes, sorts
 * into flows, puts in order and searches. They then come out as blocks again, with a digest for
 * each frame: see digest.h.
 */
#pragma once

#include "sounder/detect.h"
#include "sounder/digest.h"
#include "sounder/steering.h"

struct flow_offload {
    struct capture capture; /* it has only `next`, `release` and `close`, which leaves the other */
    /* Any thread, one at a time. Later batches are searched for its rules. It is not kept. */
    void (*use)(struct flow_offload *offload, const struct detector *detector);
};

/* What its blocks are. */
struct digested_block {
    struct capture_block block;
    struct digests digests; /* zeroed if the device has failed */
};

struct offload_options {
    const struct settings *settings;
    const struct proto_config *protocols;
    const struct detector *detector;
    const struct steering *steering;
    struct capture *capture;
    const atomic_bool *stopping; /* it then reads no more, and ends after what it has read */
    unsigned threads;            /* for compiling */
};

/* Whether `offload.mode` asks for one. False if a setting is wrong, or the build has no OpenCL. */
bool offload_read_mode(const struct settings *settings, bool *wanted, struct error *error);
/* Whether captures should be opened with `maps_files`. */
bool offload_maps_files(const struct settings *settings);
/* Starts the driver's threads, so fork before it. */
struct flow_offload *offload_open(const struct offload_options *options, struct error *error);

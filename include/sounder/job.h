/*
 * A job is what tracking hands to inspection: a packet, new bytes of a stream, or a message. It
 * describes bytes that no longer change, so a copy of it can be inspected on any thread.
 */
#pragma once

#include "sounder/rule.h"
#include "sounder/stream.h"

enum job_flag {
    /* Packet rules see sighting.packet and `payload`. With a window, the payload is its end. */
    JOB_PACKET = 1 << 0,
    JOB_FIRST = 1 << 1,    /* the first packet of its direction, or one without a flow */
    JOB_STREAMED = 1 << 2, /* stream rules see these bytes in a window, in this job or another */
    /* ...but not soon, or not verifiably: it ends at `payload_end`, ahead of a hole or behind the
     * look-back. Rules that no other bytes could undo are tried on it at once. Without JOB_PACKET,
     * the payload is a run of segments that wait. */
    JOB_APART = 1 << 3,
    JOB_SETTLED = 1 << 4,    /* the sender paused, or the chunk is complete */
    JOB_STREAM_END = 1 << 5, /* no bytes will follow these in the window */
    JOB_FLOW_END = 1 << 6,   /* the flow's last job, with `record` */
    /* The window holds a whole burst, which has been scanned: its chunk, after the look-back. Long
     * rules that wait for the rest of their match are tried, if some bytes are fresh to them. */
    JOB_SWEEP = 1 << 7,
};

struct job {
    struct sighting sighting;
    struct slice payload;
    uint64_t payload_end;
    struct stream_window window; /* empty without a stream */
    uint16_t server_port;
    uint8_t flags;
    struct flow_record record;
};

/* The stream's bytes if the job has any, and else the packet's. */
static inline struct slice job_raw_bytes(const struct job *job)
{
    return job->window.bytes.length ? job->window.bytes : job->payload;
}

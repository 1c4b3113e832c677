/*
 * Undoes offloads. The kernel shows a packet socket segments that a card or GRO merged, and those
 * that a card is yet to split or to give a checksum. This makes of them what was on the wire.
 */
#pragma once

#include "batch.h"
#include "sounder/arena.h"
#include "sounder/tunnel_ports.h"

struct splitter {
    struct tunnel_ports ports;
    struct counters *counters;
    struct counters unread; /* the decoder's; it meets each frame again */
};

/*
 * Adds the segments of `frame` to `batch`, which must have room for one. Their bytes come from
 * `arena`. `mtu` is the guess for a frame that does not tell the size of its segments. `done`
 * counts the payload that has been added. It starts at 0, and is 0 again unless the batch filled up
 * first. True if the segments are in a tunnel.
 */
bool splitter_split(struct splitter *splitter, const struct frame *frame, unsigned mtu,
                    size_t *done, struct arena *arena, struct batch *batch);

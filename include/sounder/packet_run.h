/* The items of a batch as the outputs see them. An item's index is its `order`. */
#pragma once

#include "sounder/packet.h"

enum note_mark {
    /* From its worker. */
    NOTE_FLOW_END = 1 << 0,
    NOTE_PAST_DEPTH = 1 << 1, /* its flow is encrypted, or no longer reassembled */
    /* From the merge. */
    NOTE_ALERTED = 1 << 2,
    NOTE_TAGGED = 1 << 3,
    NOTE_PASSED = 1 << 4, /* with the rest of its flow */
};

struct packet_note {
    uint64_t flow_id; /* 0 without a flow */
    unsigned marks;
};

struct packet_run {
    const void *first; /* a struct packet; one whose frame is NULL stands for no packet */
    size_t count, stride;
    struct packet_note *notes; /* NULL unless an output needs them */
};

static inline const struct packet *packet_run_at(struct packet_run packets, size_t index)
{
    return (const void *)((const uint8_t *)packets.first + index * packets.stride);
}

/* Past the last packet that was found in the frame at `first`. Ends of flows may lie between them.
 */
static inline size_t packet_run_frame_end(struct packet_run packets, size_t first)
{
    size_t end = first + 1;
    for (size_t at = end; packet_run_at(packets, first)->frame && at < packets.count; at++) {
        const struct packet *packet = packet_run_at(packets, at);
        if (packet->flags & (PACKET_INNER | PACKET_REASSEMBLED))
            end = at + 1;
        else if (packet->frame)
            break;
    }
    return end;
}

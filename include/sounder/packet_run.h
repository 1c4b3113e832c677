/* The items of a batch as the outputs see them. An item's index is its `order`. */
#pragma once

#include "sounder/packet.h"
#include "sounder/shard.h"

enum note_mark {
    /* From its worker. */
    NOTE_FLOW_END = 1 << 0,
    NOTE_PAST_DEPTH = 1 << 1, /* its flow is encrypted, or no longer reassembled */
    NOTE_EVICTED = 1 << 2,    /* it ends for lack of memory */
    NOTE_TO_CLIENT = 1 << 3,
    /* From the merge. */
    NOTE_ALERTED = 1 << 4,
    NOTE_TAGGED = 1 << 5,
    NOTE_PASSED = 1 << 6, /* with the rest of its flow */
    NOTE_DROPPED = 1 << 7,
};

struct packet_note {
    uint64_t flow_id; /* 0 without a flow */
    uint64_t frame_number;
    unsigned marks;
    unsigned objections; /* see objections.h */
};

struct packet_run {
    const void *first; /* a struct packet; one whose frame is NULL stands for no packet */
    size_t count, stride;
    struct packet_note *notes; /* NULL unless an output needs them */
    /* The block that these items complete, if any. The merge has its source forward it. */
    struct capture *source;
    struct capture_block *block;
    const struct batch_places *places; /* NULL without --shard */
};

static inline bool packet_is_within_frame(const struct packet *packet)
{
    return packet->flags & (PACKET_INNER | PACKET_REASSEMBLED);
}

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
        /* Under --shard, the packet around an inner one may be missing. */
        if (packet_is_within_frame(packet) &&
            (!packets.places ||
             packets.notes[at].frame_number == packets.notes[first].frame_number))
            end = at + 1;
        else if (packet->frame)
            break;
    }
    return end;
}

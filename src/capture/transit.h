/*
 * What the sources in the packets' path share. The kernel hands them packets one by one, and each
 * is a passage. The engine sees a passage as frames: one, one for each segment that an offload
 * merged, or none if the filter leaves it out. A passage never spans blocks.
 *
 * No port waits for another. A reply cannot be made before the packet that it answers has been
 * inspected and sent on, so it always comes in a later block.
 */
#pragma once

#include <linux/virtio_net.h>

#include "filter.h"
#include "live.h"
#include "sounder/reject.h"

/* A block's first packet waits for its last to be inspected, so blocks are small. */
enum { TRANSIT_MOST_PASSAGES = 256, TRANSIT_BLOCK_BYTES = BLOCK_BYTES / 2 };

enum passage_kind {
    PASSAGE_PLAIN,
    PASSAGE_IN_TUNNEL, /* merged inside a tunnel, of which a packet socket cannot tell a card */
    PASSAGE_CUT,       /* its end was not shown, so it is dropped */
    PASSAGE_TRIMMED,   /* its end was not shown, so only `bytes` go on */
    PASSAGE_OWN,       /* a reject of ours, or a packet that has had its verdict */
};

struct passage {
    struct slice bytes;
    uint16_t first, count; /* of the block's frames */
    uint8_t port, kind;
    union {
        struct virtio_net_hdr offloads; /* in a pair */
        struct {
            uint32_t id, mark; /* in a queue */
        };
    };
};

struct transit_block {
    struct capture_block block;
    struct transit_block *next_spare;
    struct arena copies;
    size_t passage_count, bytes;
    struct passage passages[TRANSIT_MOST_PASSAGES];
    struct batch batch;
};

struct transit {
    struct live live;
    struct filter filters[CAPTURE_MAX_INTERFACES]; /* by port */
    struct transit_block *spare;
};

/* Adds what has come, without waiting. `stop_time` is 0 until the source is stopped. */
typedef void transit_fill(struct transit *transit, struct transit_block *block, uint64_t stop_time);

/* Of a socket. Without the host's CAP_NET_ADMIN, it gets at most twice net.core.rmem_max. */
void transit_size_queue(int socket, uint64_t bytes);
/* Once the ports are open. */
bool transit_prepare_filters(struct transit *transit, uint8_t link, struct error *error);
enum capture_status transit_reserve(struct transit *transit, transit_fill *fill, bool wait,
                                    struct capture_block **block, struct error *error);
void transit_release(struct capture *capture, struct capture_block *block);
void transit_close(struct capture *capture);

static inline bool transit_has_room(const struct transit_block *block)
{
    return block->passage_count < TRANSIT_MOST_PASSAGES && block->bytes < TRANSIT_BLOCK_BYTES &&
           block->batch.count < BLOCK_MAX_FRAMES / 2;
}

/* `mtu` is as for splitter_split. Only a plain or trimmed packet is shown to the engine. */
struct passage *transit_add(struct transit *transit, struct transit_block *block,
                            struct frame frame, enum passage_kind kind, unsigned mtu);

/* Builds the reject that a verdict asks for on this side, or counts why there is none. */
bool transit_reject(struct transit *transit, const struct verdict *verdict, enum reject_side side,
                    uint32_t withheld, struct reject *reject);

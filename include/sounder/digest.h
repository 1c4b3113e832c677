/*
 * What a device has found out about a frame. The first part is both C and OpenCL C.
 *
 * The device follows flows by itself, and may see one otherwise than its tracker does. So a digest
 * says what it assumed: the direction, the group of rules, and the bytes before the segment. The
 * host compares those with its own, takes the results that they bear out, and computes the rest.
 */
#ifndef __OPENCL_VERSION__
#pragma once
#include "sounder/packet.h"
#endif

enum { CONTEXT_BYTES = 31 }; /* a literal can begin this far before a segment */

enum { TCP_HEADER_COPY = 32 };

enum digest_flag {
    DIGEST_PLAIN = 1 << 0, /* its decoding holds all that the host's would, and no anomaly */
    DIGEST_TCP = 1 << 1,   /* or else UDP */
    DIGEST_SIDE = 1 << 2,
    DIGEST_TO_CLIENT = 1 << 3,
    DIGEST_HEADERS = 1 << 4, /* the header rules of that direction were searched */
    DIGEST_SCANNED = 1 << 5, /* the payload was searched for the rules of `group` */
};

/* A rule that is worth verifying is its number, with one of these or none. */
enum {
    FOUND_RULE = (1 << 29) - 1,
    FOUND_BY_HEADER = 1 << 29,
    FOUND_WITH_CONTEXT = 1 << 30, /* its literal does not lie wholly in the payload */
};

struct digest {
    uint8_t context[CONTEXT_BYTES]; /* the last `context_length` of these came before the payload */
    uint8_t context_length;
    uint32_t hash;
    uint32_t addresses[2]; /* the sender's first, as are the ports; only if it is plain */
    uint32_t first_found;
    uint16_t ports[2];
    uint16_t payload, payload_length;
    uint16_t group, found_count;
    uint8_t tcp_flags, flags;
    uint16_t previous; /* if not 0, the context is the end of the payload that many frames back */
    uint8_t header[TCP_HEADER_COPY]; /* of a plain segment, so that the host need not fetch it */
};

#ifndef __OPENCL_VERSION__
_Static_assert(sizeof(struct digest) == 96, "the device has the same layout");

/* A segment that came before its turn, and was scanned in its turn. The tracker held it too. */
struct late_scan {
    struct slice context, bytes;
    uint32_t group, first_found, found_count;
};

static inline struct slice digest_context(const struct digest *digest)
{
    size_t length = MIN_OF(digest->context_length, CONTEXT_BYTES);
    return slice_of(digest->context + CONTEXT_BYTES - length, length);
}

static inline int late_scan_compare_bytes(struct slice a, struct slice b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return a.length ? memcmp(a.data, b.data, a.length) : 0;
}

/* For qsort and bsearch. */
static inline int late_scan_compare(const void *a, const void *b)
{
    const struct late_scan *x = a, *y = b;
    int order = (x->group > y->group) - (x->group < y->group);
    order = order ? order : late_scan_compare_bytes(x->context, y->context);
    return order ? order : late_scan_compare_bytes(x->bytes, y->bytes);
}

/* Those of a block's frames. They live as long as the block. */
struct digests {
    const struct digest *by_frame;
    const struct capture_block *block;
    const uint32_t *found;
    size_t found_count;
    const struct late_scan *late; /* sorted */
    size_t late_count;
    uint64_t detector;                     /* the identity of the one whose rules are meant */
    const struct prefilter *const *groups; /* that detector's, by number; the first is NULL */
    size_t group_count;
    uint64_t first_frame; /* the engine's, once the frames have numbers */
};

/* Whether these bytes are the digest's context. Those of the frame that it names are not read. */
static inline bool digest_follows(const struct digests *digests, const struct digest *digest,
                                  struct slice before)
{
    size_t at = (size_t)(digest - digests->by_frame);
    if (digest->previous && digest->previous <= at && before.length == CONTEXT_BYTES) {
        const struct digest *previous = digest - digest->previous;
        uintptr_t frame = (uintptr_t)digests->block->frames[at - digest->previous].data;
        if ((uintptr_t)before.data + before.length ==
            frame + previous->payload + previous->payload_length)
            return true;
    }
    return slice_equal(before, digest_context(digest));
}

/* NULL unless the packet is the outermost one of a frame of the block, as the device read it. */
static inline const struct digest *digests_find(const struct digests *digests,
                                                const struct packet *packet, uint64_t frame_number)
{
    uint64_t at = frame_number - digests->first_frame;
    if (at >= digests->block->count || digests->block->frames[at].data != packet->frame)
        return NULL;
    const struct digest *digest = &digests->by_frame[at];
    return digest->payload == packet->payload && digest->payload_length == packet->payload_length &&
                   (packet->flags & (PACKET_TRANSPORT | PACKET_INNER)) == PACKET_TRANSPORT &&
                   digest->flags & DIGEST_HEADERS
               ? digest
               : NULL;
}
#endif

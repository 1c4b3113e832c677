/*
 * A packet as the payload of a VXLAN datagram. Peers differ in the links and tunnels that they
 * open, so each gets only Ethernet, VLAN tags and the flow's own IP packet.
 */
#pragma once

#include "sounder/overflow_plan.h"

enum { LARGEST_UDP_PAYLOAD = 65507 };
enum { MOST_ENVELOPES = 2, ENVELOPE_HEAD_SIZE = VXLAN_HEADER_LENGTH + 14 + 2 * 4 + 60 };

struct envelope {
    struct slice body; /* within the packet */
    bool rigid;        /* its IP header does not say where it ends, so it cannot be padded */
    uint8_t head_length;
    uint8_t head[ENVELOPE_HEAD_SIZE];
};

static inline size_t envelope_size(const struct envelope *envelope)
{
    return envelope->head_length + envelope->body.length;
}

/*
 * Gives their number. A packet that was reassembled, or that UDP cannot hold, becomes two
 * fragments. Under IPv6 they get `fragment_id`.
 */
size_t envelopes_make(const struct packet *packet, uint8_t tenant, uint32_t fragment_id,
                      struct envelope envelopes[MOST_ENVELOPES]);
/* Whether the peer gets the very frame that was captured, and so can find the same anomalies. */
bool envelope_holds_frame(const struct packet *packet);

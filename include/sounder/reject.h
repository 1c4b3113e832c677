/* What `reject` sends: a TCP reset, or else an ICMP error that says "administratively prohibited".
 */
#pragma once

#include "sounder/packet.h"

enum { REJECT_MOST_LINK_BYTES = 14 + 8 * 4, REJECT_MOST_IP_BYTES = 1280 };

enum reject_side { REJECT_SENDER, REJECT_RECEIVER };

enum reject_outcome {
    REJECT_BUILT,
    REJECT_BARRED,     /* such a packet must not be answered */
    REJECT_IMPOSSIBLE, /* it is in a tunnel, or behind more than Ethernet and VLAN tags */
};

struct reject {
    uint8_t
        bytes[REJECT_MOST_LINK_BYTES + REJECT_MOST_IP_BYTES]; /* with the packet's link header */
    size_t length;
};

/*
 * The packet is taken to have been dropped, and so are the `withheld` bytes of TCP payload before
 * it. Each side is told in the name of the other.
 */
enum reject_outcome reject_build(const struct packet *packet, enum reject_side side,
                                 uint32_t withheld, struct reject *reject);

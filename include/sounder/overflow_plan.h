/* What steering needs to know of overflow, for one batch. overflow.h has the design. */
#pragma once

#include "sounder/packet.h"

enum { MOST_PEERS = 16, VXLAN_HEADER_LENGTH = 8, VXLAN_VNI_PRESENT = 0x08 };

/* Overflow travels under these 256 VNIs. The low byte tells tenants apart. */
enum { OVERFLOW_VNI = 0xf10f00, OVERFLOW_TENANT_MASK = 0xff };

/* The byte that a frame may be padded with. Links pad with zeros, so a peer can take it off. */
enum { OVERFLOW_PADDING = 0xa5 };

struct endpoint {
    struct address address;
    uint16_t port;
    uint8_t ip_version;
};

static inline bool endpoint_is_at(const struct endpoint *endpoint, struct address address,
                                  unsigned ip_version)
{
    return endpoint->ip_version == ip_version && address_equal(endpoint->address, address);
}

struct overflow_plan {
    bool overloaded; /* new flows go to the peers that have room */
    unsigned peer_count;
    struct peer_outlook {
        const struct endpoint *endpoint;
        bool alive;       /* it keeps the flows that it has */
        bool needs_start; /* it may ignore a TCP flow that does not begin with SYN */
        uint8_t room;     /* in percent */
    } peers[MOST_PEERS];
};

enum envelope_kind {
    ENVELOPE_NONE,    /* ordinary traffic */
    ENVELOPE_PIECE,   /* a fragment, probably of one of the next two */
    ENVELOPE_ARRIVED, /* what it carries is to be inspected here */
    ENVELOPE_SPENT,   /* neither it nor what it carries is: a probe, or the sensor's own */
};

struct envelope_judge {
    /* Called once for each UDP packet or fragment, on any thread. */
    enum envelope_kind (*judge)(struct envelope_judge *judge, const struct packet *packet,
                                struct counters *counters);
};

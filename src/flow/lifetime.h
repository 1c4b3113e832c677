/*
 * When flows end or are woken. Steering decides it from header flags and packet time alone, so
 * every scheduler ends the same flows at the same packet.
 */
#pragma once

#include "sounder/flow.h"

/* In flow.seen. */
enum seen_bit {
    SEEN_SIDE_0 = 1 << 0,
    SEEN_SIDE_1 = 1 << 1,
    SEEN_DATA = 1 << 2,
    SEEN_FIN = 1 << 3,      /* from either side, or a reset; data after it takes it back */
    SEEN_ACK = 1 << 4,      /* TCP: a packet without SYN or RST, so more than a handshake's start */
    SEEN_LATE_SYN = 1 << 5, /* with `syn_sequence`, after data */
    SEEN_GREETING = 1 << 6, /* it may announce later flows */
    SEEN_HOME_SHIFT = 8,
    SEEN_HOME = 31 << SEEN_HOME_SHIFT, /* not 0 if a peer has it, and no tracker here: homes.c */
    SEEN_BOTH_SIDES = SEEN_SIDE_0 | SEEN_SIDE_1,
    SEEN_NEGOTIATION = 1 << 7, /* a packet that may have announced one */
};

enum { LIFE_NEW, LIFE_ESTABLISHED, LIFE_CLOSED, LIFE_STAGES };

struct timeouts {
    uint32_t tcp[LIFE_STAGES], udp[LIFE_STAGES], icmp[LIFE_STAGES], other[LIFE_STAGES];
    uint32_t shortest;
};

bool timeouts_read(struct timeouts *timeouts, const struct settings *settings, struct error *error);
unsigned flow_life_stage(const struct flow *flow);
bool flow_timed_out(const struct flow *flow, const struct timeouts *timeouts, uint32_t now);
/* Whether the flow has been silent for so long that its tracker may have a hole to give up. */
bool flow_needs_waking(const struct flow *flow, uint32_t last_visit, uint32_t now);
/* For a packet with SYN: whether it belongs to a new connection on the same ports. */
bool flow_is_reused(struct flow *flow, const struct packet *packet);

/* The client's first sequence number, by a flow's first packet. A SYN can come after its answer. */
static inline uint32_t flow_first_syn(const struct packet *packet)
{
    if (!(packet->tcp_flags & TCP_SYN))
        return 0;
    return packet->tcp_flags & TCP_ACK ? packet_tcp_acknowledged(packet) - 1
                                       : packet_tcp_sequence(packet);
}

/* What is seen of the flow after this packet. */
static inline unsigned flow_bits_after(unsigned bits, const struct packet *packet, unsigned side)
{
    unsigned flags = packet->tcp_flags;
    unsigned data = (packet->payload_length > 0) & !(flags & TCP_SYN); /* too random to branch on */
    bits = (bits | data * SEEN_DATA) & ~(data * SEEN_FIN);
    bits |= flags & (TCP_FIN | TCP_RST) ? SEEN_FIN : 0;
    bits |= flags & (TCP_SYN | TCP_RST) ? 0 : SEEN_ACK;
    return bits | (unsigned)SEEN_SIDE_0 << side;
}

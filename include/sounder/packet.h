/*
 * Decoding. A packet is one IP layer of a frame, as offsets into it. Every packet is decoded before
 * it is steered, so this reads only lengths, addresses, ports and TCP's flags. Everything else is
 * read by workers through the accessors, which rely on the lengths that decoding checked.
 */
#pragma once

#include "sounder/address.h"
#include "sounder/capture.h"
#include "sounder/tunnel_ports.h"

enum { IP_ICMP = 1, IP_TCP = 6, IP_UDP = 17, IP_GRE = 47, IP_ICMP6 = 58, IP_SCTP = 132 };
enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16, TCP_URG = 32 };

enum packet_flag {
    PACKET_TRANSPORT = 1 << 0,   /* has a whole TCP, UDP, SCTP, ICMP or ICMPv6 header */
    PACKET_FRAGMENT = 1 << 1,    /* an IP fragment: no transport header and no payload */
    PACKET_TUNNEL = 1 << 2,      /* packet_decode_inner may find a packet in it */
    PACKET_INNER = 1 << 3,       /* came out of a tunnel */
    PACKET_REASSEMBLED = 1 << 4, /* was put together from fragments */
    PACKET_CUT = 1 << 5,         /* the capture lacks the end of its payload */
    PACKET_ARP = 1 << 6,         /* no IP header, but an ARP one at `network` */
    PACKET_VERIFIED = 1 << 7,    /* the card found its transport checksum right */
};

enum { PACKET_LENGTH_MASK = (1 << 24) - 1, PACKET_LINK_MASK = 15 };

struct packet {
    const uint8_t *frame;
    uint64_t time;
    uint32_t frame_length;
    uint32_t wire_length : 24;
    uint32_t inner_link : 4; /* pairs of bytes between a tunnel's header and `network`, up to 15 */
    uint32_t link : 4;       /* enum link_type */
    uint32_t payload_length;
    uint16_t network, transport, payload; /* offsets into the frame */
    uint16_t source_port, destination_port;
    uint16_t vlans[2];  /* 0 for none */
    uint8_t ip_version; /* 4 or 6; 0 if the frame holds no usable IP header */
    uint8_t protocol;   /* after IPv6's extension headers */
    uint8_t tcp_flags;
    uint8_t flags; /* enum packet_flag */
    uint8_t interface;
    uint8_t anomaly; /* the first one met, as an enum counter (the decoder's rows come first) */
};
_Static_assert(sizeof(struct packet) == 48, "a work item has to fit a cache line");

struct decoder {
    struct counters *counters;
    const struct tunnel_ports *ports;
    uint32_t vni; /* of the last VXLAN or Geneve header passed; the caller clears it */
};

/* Each fills all of `packet`, and counts what is malformed. */
void packet_decode(struct decoder *decoder, const struct frame *frame, struct packet *packet);
/* False unless the tunnel holds IP, ARP or an aggregate. The caller bounds the nesting. */
bool packet_decode_inner(struct decoder *decoder, const struct packet *outer, struct packet *inner);

/*
 * An 802.11 A-MSDU holds several packets side by side. It has PACKET_TUNNEL and no IP header, and
 * its subframes lie between `network` and `transport`.
 */
static inline bool packet_is_aggregate(const struct packet *packet)
{
    return packet->flags & PACKET_TUNNEL && !packet->ip_version;
}

/* Takes the first subframe off `aggregate`, whether or not it holds IP. False if none is left. */
bool packet_take_subframe(struct decoder *decoder, struct packet *aggregate, struct packet *inner);

/*
 * Moves `bytes` past a loopback, NFLOG, pflog or PPI header, and empties it if that is malformed.
 * Returns `link`, or for PPI the link type that it carries.
 */
uint8_t link_skip_preamble(uint8_t link, struct slice *bytes);

/* Each is true also when there is none to check, or the capture lacks part of what it covers. */
bool packet_ip_checksum_valid(const struct packet *packet);
bool packet_transport_checksum_valid(const struct packet *packet);
bool packet_checksums_valid(const struct packet *packet);
/* Whether its TCP or UDP checksum covers only the pseudo-header, as one that is left to a card. */
bool packet_checksum_is_unfinished(const struct packet *packet);
/* Sets those of IPv4, TCP and UDP. `frame` is the packet's own, and writable. */
void packet_write_checksums(const struct packet *packet, uint8_t *frame);

/* How many bytes the capture lacks at the end of the IP packet: 0 unless PACKET_CUT. */
uint32_t packet_missing_length(const struct packet *packet);

static inline void store_be16(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static inline struct slice packet_payload(const struct packet *packet)
{
    return slice_of(packet->frame + packet->payload, packet->payload_length);
}

static inline struct address packet_source(const struct packet *packet)
{
    const uint8_t *ip = packet->frame + packet->network;
    return address_load(ip + (packet->ip_version == 4 ? 12 : 8), packet->ip_version);
}

static inline struct address packet_destination(const struct packet *packet)
{
    const uint8_t *ip = packet->frame + packet->network;
    return address_load(ip + (packet->ip_version == 4 ? 16 : 24), packet->ip_version);
}

static inline bool packet_is(const struct packet *packet, uint8_t protocol)
{
    return packet->protocol == protocol && (packet->flags & PACKET_TRANSPORT);
}

static inline bool packet_is_icmp(const struct packet *packet)
{
    return packet_is(packet, packet->ip_version == 4 ? IP_ICMP : IP_ICMP6);
}

static inline uint8_t packet_icmp_type(const struct packet *packet)
{
    return packet->frame[packet->transport];
}

static inline uint8_t packet_icmp_code(const struct packet *packet)
{
    return packet->frame[packet->transport + 1];
}

static inline uint32_t packet_tcp_sequence(const struct packet *packet)
{
    return load_be32(packet->frame + packet->transport + 4);
}

static inline uint32_t packet_tcp_acknowledged(const struct packet *packet)
{
    return load_be32(packet->frame + packet->transport + 8);
}

static inline uint16_t packet_tcp_window(const struct packet *packet)
{
    return load_be16(packet->frame + packet->transport + 14);
}

enum { PACKET_MOST_TAGS = 3 };
/* The VLAN IDs, outermost first. Returns how many there are. */
size_t packet_vlan_tags(const struct packet *packet, uint16_t ids[PACKET_MOST_TAGS]);

/* The value of a TCP option, without its kind and length. */
bool packet_tcp_option(const struct packet *packet, uint8_t kind, struct slice *value);

/* Whether the IPv4 header has an option of this kind. */
bool packet_has_ipv4_option(const struct packet *packet, uint8_t kind);

enum { MOST_OPTION_FAULTS = 22 };
/* All the anomalies of its IPv4 options, of which `anomaly` can hold only one. */
size_t packet_option_faults(const struct packet *packet, enum counter faults[MOST_OPTION_FAULTS]);

/* What the IPv4 header, or IPv6's fragment header, says of a packet's place in its datagram. */
struct fragment_place {
    uint32_t id, offset; /* the offset is in bytes */
    bool more;
};

/* For any IPv4 packet, and for an IPv6 one with PACKET_FRAGMENT. */
struct fragment_place packet_fragment_place(const struct packet *packet);

/* Defragmentation: the slow path of sequencing. What it does depends on the packets alone. */
struct defrag;

struct defrag *defrag_new(const struct settings *settings, struct error *error);
void defrag_free(struct defrag *defrag);
struct budget *defrag_budget(struct defrag *defrag);
/*
 * If `fragment` completes a datagram, decodes that into `whole` and returns the memory that holds
 * it, which the caller frees with free(). `whole` may be a tunnel, and is never a fragment. `now`
 * is the greatest packet time so far.
 */
void *defrag_add(struct defrag *defrag, struct decoder *decoder, const struct packet *fragment,
                 uint64_t tenant, uint64_t now, struct packet *whole);
/* Counts the fragments that still wait as lost. */
void defrag_finish(struct defrag *defrag, struct counters *counters);

/*
 * The general decoder: one function a layer. Each takes the bytes from its own header to the end of
 * the enclosing layer, notes what it learns in the packet, and calls the next. Only the link layers
 * repeat, and they do so in a loop; a tunnel ends the packet.
 */
#pragma once

#include "sounder/packet.h"

enum { ETHERNET_HEADER = 14, IPV4_HEADER = 20, IPV6_HEADER = 40, IPV6_FRAGMENT_HEADER = 8 };
enum { TCP_HEADER = 20, UDP_HEADER = 8, ICMP_HEADER = 8 };
enum { ETHERNET_MAX_LENGTH = 1500 }; /* a type up to this is no EtherType */
enum { IP_IN_IP = 4, IP_IPV6 = 41, IP_ESP = 50, IP_L2TP = 115 };
enum { IPV4_MORE_FRAGMENTS = 0x2000, IPV4_FRAGMENT_OFFSET = 0x1fff };

/* Offsets have 16 bits. This leaves room for a transport header after the last IP header. */
enum { DECODE_MAX_OFFSET = 65000 };

/* Link layers are named by their EtherType, wherever they are met. */
enum ether_type {
    ETHER_NOTHING = 0,
    ETHER_IPV4 = 0x0800,
    ETHER_ARP = 0x0806,
    ETHER_ERSPAN3 = 0x22eb,
    ETHER_ETHERNET = 0x6558,
    ETHER_VLAN = 0x8100,
    ETHER_IPV6 = 0x86dd,
    ETHER_PPP = 0x880b,
    ETHER_MPLS = 0x8847,
    ETHER_MPLS_MULTICAST = 0x8848,
    ETHER_PPPOE_DISCOVERY = 0x8863,
    ETHER_PPPOE = 0x8864,
    ETHER_LLC = 0x8870,
    ETHER_QINQ = 0x88a8,
    ETHER_ERSPAN = 0x88be,
    ETHER_MACSEC = 0x88e5,
    ETHER_BACKBONE = 0x88e7,
    ETHER_FABRIC_PATH = 0x8903,
    ETHER_VNTAG = 0x8926,
    ETHER_NSH = 0x894f,
    ETHER_OLD_QINQ = 0x9100,
    /* These have none, and get numbers that no packet can state. */
    ETHER_HDLC = 0x10000,
    ETHER_RADIOTAP,
    ETHER_WIFI,
    ETHER_WIFI_PADDED,    /* with the body aligned to four bytes */
    ETHER_WIFI_ANY_ORDER, /* with the bytes of each field perhaps swapped */
};

struct decoding {
    struct decoder *decoder;
    struct packet *packet;
};

static inline void decoding_count(struct decoding decoding, enum counter counter)
{
    counter_bump(decoding.decoder->counters, counter);
}

static inline bool is_remark(enum counter anomaly)
{
    return anomaly >= COUNTER_IPV4_OPT_EOL_REQUIRED && anomaly <= COUNTER_VNTAG_UNKNOWN_TYPE;
}

static inline void decoding_anomaly(struct decoding decoding, enum counter anomaly)
{
    _Static_assert(COUNTER_DEFRAG_MEMCAP <= UINT8_MAX, "a packet holds its anomaly in a byte");
    decoding_count(decoding, anomaly);
    enum counter held = decoding.packet->anomaly;
    if (!held || held == COUNTER_IPV6_ZERO_LEN_PADN || (is_remark(held) && !is_remark(anomaly)))
        decoding.packet->anomaly = (uint8_t)anomaly;
}

/* For a layer that ends the search: counts why, and gives the type of nothing. */
static inline uint32_t decoding_dead_end(struct decoding decoding, enum counter anomaly)
{
    decoding_anomaly(decoding, anomaly);
    return ETHER_NOTHING;
}

/* Counts as an anomaly or not, as the counter's kind says. */
static inline void decoding_note(struct decoding decoding, enum counter counter)
{
    if (counter_table[counter].kind == COUNTS_ANOMALY)
        decoding_anomaly(decoding, counter);
    else
        decoding_count(decoding, counter);
}

/* A dead end that need not be an anomaly: the layer may be well formed, and closed to us. */
static inline uint32_t decoding_give_up(struct decoding decoding, enum counter why)
{
    decoding_note(decoding, why);
    return ETHER_NOTHING;
}

/* Stores where `bytes` start in the frame, or counts that they lie too deep. */
static inline bool decoding_mark(struct decoding decoding, struct slice bytes, uint16_t *offset)
{
    if (bytes.data - decoding.packet->frame > DECODE_MAX_OFFSET) {
        decoding_anomaly(decoding, COUNTER_DECODER_HEADERS_TOO_LONG);
        return false;
    }
    *offset = (uint16_t)(bytes.data - decoding.packet->frame);
    return true;
}

/* Ends an IP packet where its header says, which drops link padding, or notes that it is cut. */
static inline struct slice decoding_trim(struct decoding decoding, struct slice bytes,
                                         size_t stated, enum counter truncated)
{
    if (stated > bytes.length) {
        decoding_anomaly(decoding, truncated);
        counter_add(decoding.decoder->counters, COUNTER_DECODER_CUT_BYTES, stated - bytes.length);
        decoding.packet->flags |= PACKET_CUT;
    }
    return slice_head(bytes, stated);
}

/* `rest` begins at the transport header. */
static inline void decoding_set_payload(struct decoding decoding, struct slice rest, size_t header)
{
    decoding.packet->payload = (uint16_t)(decoding.packet->transport + header);
    decoding.packet->payload_length = (uint32_t)(rest.length - header);
}

/* A quick test that nearly every UDP datagram fails. First bytes tell Teredo, and VXLAN (0x0800) or
 * Geneve (0) on a port that is not listed. */
static inline bool udp_may_be_tunnel(const struct decoder *decoder, uint16_t source,
                                     uint16_t destination, struct slice payload)
{
    return tunnel_ports_find(decoder->ports, source, destination) > UDP_TEREDO ||
           (payload.length >= IPV6_HEADER &&
            (payload.data[0] >> 4 == 6 || (load_le16(payload.data) & ~8) == 0));
}

void link_decode_frame(struct decoding decoding);
/* `unknown` is counted if `type` itself cannot be opened. */
void link_decode_or_count(struct decoding decoding, uint32_t type, struct slice rest,
                          enum counter unknown);

static inline void link_decode(struct decoding decoding, uint32_t type, struct slice rest)
{
    link_decode_or_count(decoding, type, rest, COUNTER_DECODER_UNKNOWN_ETHERTYPE);
}

/* For a header of fixed length that holds the next EtherType. */
static inline uint32_t link_pass_fixed(struct decoding decoding, struct slice *rest, size_t length,
                                       size_t type_at, enum counter too_small)
{
    struct slice header;
    if (!cursor_take(rest, length, &header))
        return decoding_dead_end(decoding, too_small);
    return load_be16(header.data + type_at);
}

static inline uint32_t link_type_of_ip(struct slice bytes)
{
    unsigned version = bytes.length ? bytes.data[0] >> 4 : 0;
    return version == 4 ? ETHER_IPV4 : version == 6 ? ETHER_IPV6 : ETHER_NOTHING;
}

/* Drops the last `length` bytes on the wire, as far as the capture holds them. */
void link_drop_trailer(struct decoding decoding, struct slice *rest, size_t length);

/* What a radio says of the 802.11 frame that it heard. */
struct radio {
    bool has_fcs, damaged, padded;
};

uint32_t wifi_pass_checksum(struct decoding decoding, struct slice *rest, struct radio radio);
uint32_t wifi_pass_radiotap(struct decoding decoding, struct slice *rest);
uint32_t wifi_pass_header(struct decoding decoding, uint32_t type, struct slice *rest);

/* A packet of the same frame that is yet to be decoded from `inside`. */
struct packet packet_inside(const struct packet *outer, struct slice inside);
void ipv4_decode(struct decoding decoding, struct slice rest);
void ipv6_decode(struct decoding decoding, struct slice rest);
/* False for a protocol that is not decoded. */
bool transport_decode(struct decoding decoding, struct slice rest);
void icmpv4_decode(struct decoding decoding, struct slice rest);
void icmpv6_decode(struct decoding decoding, struct slice rest);
void tunnel_look_in_udp(struct decoding decoding);
void tunnel_look_in_gre(struct decoding decoding, struct slice rest);
void tunnel_look_in_l2tp(struct decoding decoding, struct slice rest);
void options_check_ipv4(struct decoding decoding, struct slice options);
void options_check_tcp(struct decoding decoding, struct slice options);

/* The length that the IP header states, itself included; 0 if an offload left it out. */
size_t ip_stated_length(const struct packet *packet);
/* From the end of the IP headers to the end of the IP packet, as far as it was captured. */
struct slice ip_body(const struct packet *packet);
/* In an IPv6 fragment's headers, the offset of the byte that names the fragment header. */
size_t ipv6_fragment_link(struct slice headers);
/* The value for the checksum field of a header in which that field is zero. */
uint16_t checksum_of(struct slice bytes);
/* For ICMP or ICMPv6 whose checksum field is zero. `frame` is the packet's own, and writable. */
void icmp_write_checksum(const struct packet *packet, uint8_t *frame);

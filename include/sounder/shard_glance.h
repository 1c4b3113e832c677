/*
 * A glance at a live frame, by which the kernel discards those of other shards. It is sure only of
 * the common kinds, and every shard gets the rest and decodes them. Where it is sure, its answer
 * also overrules the decoder's, so not even a malformed frame can be left by all shards or taken by
 * two. XDP and steering run this code, and capture/shard_filter.c is its twin in classic BPF.
 */
#pragma once

#include <linux/if_ether.h>
#include <stdbool.h>

#include "sounder/shard_hash.h"

/* BPF has no calls through pointers. */
#define GLANCE_STEP static inline __attribute__((always_inline))

/* Those of enum udp_tunnel. */
enum { GLANCE_VXLAN = 2, GLANCE_GENEVE = 4, GLANCE_GTP = 8, GLANCE_PORT_TUNNELS = 0x7e };

enum { GLANCE_MOST_TAGS = 3, GLANCE_MOST_LABELS = 3 };
enum { GLANCE_IPV4_HEADER = 20, GLANCE_IPV6_HEADER = 40, GLANCE_UDP_HEADER = 8 };
enum { GLANCE_ICMP = 1, GLANCE_IPIP = 4, GLANCE_TCP = 6, GLANCE_UDP = 17, GLANCE_IP6IP = 41 };
enum { GLANCE_GRE = 47, GLANCE_ESP = 50, GLANCE_ICMP6 = 58, GLANCE_SCTP = 132 };
enum { GLANCE_UNREACHABLE = 3, GLANCE_FRAGMENT_BITS = 0x3fff };
enum { GLANCE_GRE_CHECKSUM = 0x8000, GLANCE_GRE_KEY = 0x2000, GLANCE_GRE_SEQUENCE = 0x1000 };

/* Each step gives the EtherType of what follows, or one of these. */
enum { GLANCE_UNSURE, GLANCE_SURE, GLANCE_BARE_IP };

typedef bool glance_reader(const void *frame, __u32 at, __u8 *bytes, __u32 count);

struct glance {
    const void *frame;
    const __u8 *tunnels; /* by UDP port */
    __u32 at;
    __u32 hash; /* of the last pair of addresses */
};

GLANCE_STEP __u32 glance_be16(const __u8 *at)
{
    return (__u32)at[0] << 8 | at[1];
}

GLANCE_STEP __u32 glance_fold(const __u8 *address, __u32 length)
{
    __u32 folded = 0;
    for (__u32 at = 0; at < length; at += 4)
        folded =
            shard_fold(folded, glance_be16(address + at) << 16 | glance_be16(address + at + 2));
    return folded;
}

/* Passes a header that ends in the type of the next. */
GLANCE_STEP __u32 glance_pass(struct glance *glance, glance_reader *read, __u32 length)
{
    __u8 type[2] = {0};
    glance->at += length;
    /* Smaller ones are lengths. */
    return read(glance->frame, glance->at - 2, type, sizeof type) && type[0] ? glance_be16(type)
                                                                             : GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_pppoe(struct glance *glance, glance_reader *read)
{
    __u8 header[8] = {0};
    if (!read(glance->frame, glance->at, header, sizeof header))
        return GLANCE_UNSURE;
    glance->at += sizeof header;
    __u32 protocol = glance_be16(header + 6);
    return protocol == 0x21 ? ETH_P_IP : protocol == 0x57 ? ETH_P_IPV6 : GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_mpls(struct glance *glance, glance_reader *read)
{
    __u8 label[4] = {0};
    for (int i = 0; i < GLANCE_MOST_LABELS && read(glance->frame, glance->at, label, 4); i++) {
        glance->at += sizeof label;
        if (label[2] & 1)
            return GLANCE_BARE_IP;
    }
    return GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_link(struct glance *glance, glance_reader *read, __u32 type)
{
    if (type == ETH_P_TEB)
        type = glance_pass(glance, read, ETH_HLEN);
    for (int i = 0; i < GLANCE_MOST_TAGS && (type == ETH_P_8021Q || type == ETH_P_8021AD); i++)
        type = glance_pass(glance, read, 4);
    if (type == ETH_P_PPP_SES)
        return glance_at_pppoe(glance, read);
    return type == ETH_P_MPLS_UC ? glance_at_mpls(glance, read) : type;
}

/* Teredo may be on any port, perhaps behind an indication of origin. Its packet fills the rest. */
GLANCE_STEP bool glance_may_be_teredo(const struct glance *glance, glance_reader *read,
                                      __u32 length)
{
    __u8 start[14] = {0};
    if (!read(glance->frame, glance->at, start, sizeof start))
        return false;
    length -= GLANCE_UDP_HEADER + GLANCE_IPV6_HEADER;
    return glance_be16(start) ? start[0] >> 4 == 6 && glance_be16(start + 4) == length
                              : start[8] >> 4 == 6 && glance_be16(start + 12) == length - 8;
}

/* Bare, with the optional fields, or with these and one extension, as 5G has. */
GLANCE_STEP __u32 glance_at_gtp(struct glance *glance, const __u8 header[16])
{
    enum { OPTIONS = 7, EXTENDED = 4 };
    bool extended = header[0] & EXTENDED && header[11];
    if (header[0] >> 4 != 3 || header[1] != 255 || (extended && (header[12] != 1 || header[15])))
        return GLANCE_UNSURE;
    glance->at += extended ? 16 : header[0] & OPTIONS ? 12 : 8;
    return GLANCE_BARE_IP;
}

GLANCE_STEP __u32 glance_at_udp(struct glance *glance, glance_reader *read)
{
    __u8 udp[GLANCE_UDP_HEADER] = {0}, header[16] = {0};
    if (!read(glance->frame, glance->at, udp, sizeof udp))
        return GLANCE_UNSURE;
    glance->at += sizeof udp;
    if (glance_may_be_teredo(glance, read, glance_be16(udp + 4)))
        return GLANCE_UNSURE;
    __u32 tunnel = glance->tunnels[glance_be16(udp + 2)] & GLANCE_PORT_TUNNELS;
    if (!tunnel)
        return glance->tunnels[glance_be16(udp)] & GLANCE_PORT_TUNNELS ? GLANCE_UNSURE
                                                                       : GLANCE_SURE;
    if (!read(glance->frame, glance->at, header, sizeof header))
        return GLANCE_UNSURE;
    if (tunnel == GLANCE_VXLAN && header[0] & 0x08) {
        glance->at += 8;
        return ETH_P_TEB;
    }
    if (tunnel == GLANCE_GENEVE && header[0] < 0x40 && glance_be16(header + 2) == ETH_P_TEB) {
        glance->at += 8 + 4U * header[0];
        return ETH_P_TEB;
    }
    return tunnel == GLANCE_GTP ? glance_at_gtp(glance, header) : GLANCE_UNSURE;
}

/* Types II, and III with an Ethernet frame and no further header. */
GLANCE_STEP __u32 glance_at_erspan(struct glance *glance, glance_reader *read)
{
    enum { KIND_AND_SUBHEADER = 0x7c01 };
    __u8 header[12] = {0};
    if (!read(glance->frame, glance->at, header, sizeof header))
        return GLANCE_UNSURE;
    bool second = header[0] >> 4 == 1;
    glance->at += second ? 8 : 12;
    return second || (header[0] >> 4 == 2 && !(glance_be16(header + 10) & KIND_AND_SUBHEADER))
               ? ETH_P_TEB
               : GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_gre(struct glance *glance, glance_reader *read)
{
    __u8 header[4] = {0};
    if (!read(glance->frame, glance->at, header, sizeof header))
        return GLANCE_UNSURE;
    __u32 flags = glance_be16(header), type = glance_be16(header + 2);
    if (flags & ~(__u32)(GLANCE_GRE_CHECKSUM | GLANCE_GRE_KEY | GLANCE_GRE_SEQUENCE))
        return GLANCE_UNSURE;
    glance->at += 4 + (flags & GLANCE_GRE_CHECKSUM ? 4U : 0) + (flags & GLANCE_GRE_KEY ? 4U : 0) +
                  (flags & GLANCE_GRE_SEQUENCE ? 4U : 0);
    if (type == ETH_P_ERSPAN && !(flags & GLANCE_GRE_SEQUENCE))
        return ETH_P_TEB;
    if (type == ETH_P_ERSPAN || type == ETH_P_ERSPAN2)
        return glance_at_erspan(glance, read);
    return type == ETH_P_TEB || type == ETH_P_IP || type == ETH_P_IPV6 ? type : GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_transport(struct glance *glance, glance_reader *read, __u32 protocol)
{
    __u8 type = 0;
    if (protocol == GLANCE_TCP || protocol == GLANCE_ESP || protocol == GLANCE_ICMP6 ||
        protocol == GLANCE_SCTP)
        return GLANCE_SURE;
    if (protocol == GLANCE_ICMP) /* an error may belong with the flow that it quotes */
        return read(glance->frame, glance->at, &type, 1) && type != GLANCE_UNREACHABLE;
    if (protocol == GLANCE_UDP)
        return glance_at_udp(glance, read);
    if (protocol == GLANCE_GRE)
        return glance_at_gre(glance, read);
    return protocol == GLANCE_IPIP    ? ETH_P_IP
           : protocol == GLANCE_IP6IP ? ETH_P_IPV6
                                      : GLANCE_UNSURE;
}

GLANCE_STEP __u32 glance_at_ip(struct glance *glance, glance_reader *read, __u32 type)
{
    __u8 ip[GLANCE_IPV6_HEADER] = {0};
    __u32 protocol = 0;
    if (!read(glance->frame, glance->at, ip, GLANCE_IPV4_HEADER))
        return GLANCE_UNSURE;
    if ((type == ETH_P_IP || type == GLANCE_BARE_IP) && ip[0] == 0x45) {
        protocol = ip[9];
        /* Any other datagram may turn out to be a tunnel's, as may one that states no length. */
        if (protocol != GLANCE_TCP &&
            (glance_be16(ip + 6) & GLANCE_FRAGMENT_BITS || !glance_be16(ip + 2)))
            return GLANCE_UNSURE;
        glance->hash = shard_hash(glance_fold(ip + 12, 4), glance_fold(ip + 16, 4));
        glance->at += GLANCE_IPV4_HEADER;
    } else if ((type == ETH_P_IPV6 || type == GLANCE_BARE_IP) && ip[0] >> 4 == 6 &&
               glance_be16(ip + 4) && read(glance->frame, glance->at, ip, sizeof ip)) {
        protocol = ip[6];
        glance->hash = shard_hash(glance_fold(ip + 8, 16), glance_fold(ip + 24, 16));
        glance->at += GLANCE_IPV6_HEADER;
    }
    return glance_at_transport(glance, read, protocol);
}

/*
 * Whether it is sure of the hash. `type` is ETH_P_TEB or GLANCE_BARE_IP. It looks into one tunnel,
 * if the frames go whole.
 */
GLANCE_STEP bool glance_at_frame(struct glance *glance, glance_reader *read, __u32 type,
                                 bool by_frame)
{
    for (int layer = 0; layer <= by_frame && type > GLANCE_SURE; layer++)
        type = glance_at_ip(glance, read, glance_at_link(glance, read, type));
    return type == GLANCE_SURE;
}

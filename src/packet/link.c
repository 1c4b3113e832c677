/* Everything before the IP header. Each step passes one header and gives the type of the next. */
#include "layers.h"

enum { ORDINARY_VLAN_TAGS = 3 };

static uint32_t pass_vlan(struct decoding decoding, struct slice *rest, unsigned depth)
{
    uint32_t tag;
    if (!cursor_be32(rest, &tag))
        return decoding_dead_end(decoding, COUNTER_VLAN_HEADER_TOO_SMALL);
    decoding_count(decoding, COUNTER_DECODER_VLAN);
    if (depth < COUNT_OF(decoding.packet->vlans))
        decoding.packet->vlans[depth] = (tag >> 16) & 0xfff;
    if (depth == ORDINARY_VLAN_TAGS)
        decoding_anomaly(decoding, COUNTER_VLAN_TOO_MANY_LAYERS);
    return (uint16_t)tag;
}

static uint32_t pass_ppp(struct decoding decoding, struct slice *rest)
{
    enum {
        PPP_IPV4 = 0x21,
        PPP_VAN_JACOBSON = 0x2f, /* uncompressed */
        PPP_IPV6 = 0x57,
        PPP_FIRST_CONTROL = 0x8000,
        PPP_COMPRESSED = 0xfd,
        PPP_MPLS = 0x281,
        PPP_MULTILINK = 0x3d
    };
    /* The address and control bytes may be left out, and so may a protocol's leading zero. */
    if (slice_starts_with(*rest, SLICE("\xff\x03")))
        *rest = slice_from(*rest, 2);
    uint8_t first, second = 0;
    if (!cursor_u8(rest, &first) || (!(first & 1) && !cursor_u8(rest, &second)))
        return decoding_dead_end(decoding, COUNTER_PPP_PKT_TOO_SMALL);
    unsigned protocol = first & 1 ? first : (unsigned)first << 8 | second;
    switch (protocol) {
    case PPP_IPV4:
        return rest->length < IPV4_HEADER
                   ? decoding_dead_end(decoding, COUNTER_PPP_IP4_PKT_TOO_SMALL)
                   : ETHER_IPV4;
    case PPP_IPV6:
        return rest->length < IPV6_HEADER
                   ? decoding_dead_end(decoding, COUNTER_PPP_IP6_PKT_TOO_SMALL)
                   : ETHER_IPV6;
    case PPP_VAN_JACOBSON:
        return decoding_dead_end(decoding, rest->length < IPV4_HEADER
                                               ? COUNTER_PPP_VJU_PKT_TOO_SMALL
                                               : COUNTER_PPP_UNSUP_PROTO);
    case PPP_MPLS:
        return ETHER_MPLS;
    case PPP_COMPRESSED:
    case PPP_MULTILINK:
        return decoding_give_up(decoding, COUNTER_PPP_UNOPENED);
    default:
        if (!(protocol & 1))
            return decoding_dead_end(decoding, COUNTER_PPP_WRONG_TYPE);
        return protocol < PPP_FIRST_CONTROL ? decoding_dead_end(decoding, COUNTER_PPP_UNSUP_PROTO)
                                            : ETHER_NOTHING;
    }
}

static uint32_t pass_pppoe(struct decoding decoding, struct slice *rest)
{
    if (!cursor_skip(rest, 6))
        return decoding_dead_end(decoding, COUNTER_PPPOE_PKT_TOO_SMALL);
    decoding_count(decoding, COUNTER_DECODER_PPPOE);
    return ETHER_PPP;
}

static uint32_t check_pppoe_discovery(struct decoding decoding, struct slice rest)
{
    const struct slice codes = SLICE("\x09\x07\x19\x65\xa7");
    struct slice header, tags;
    if (!cursor_take(&rest, 6, &header))
        return decoding_dead_end(decoding, COUNTER_PPPOE_PKT_TOO_SMALL);
    if (slice_find_byte(codes, header.data[1]) == SLICE_NOT_FOUND)
        return decoding_dead_end(decoding, COUNTER_PPPOE_WRONG_CODE);
    bool whole = cursor_take(&rest, load_be16(header.data + 4), &tags);
    for (uint32_t tag; whole && tags.length;)
        whole = cursor_be32(&tags, &tag) && cursor_skip(&tags, (uint16_t)tag);
    return whole ? ETHER_NOTHING : decoding_dead_end(decoding, COUNTER_PPPOE_MALFORMED_TAGS);
}

static void check_last_label(struct decoding decoding, uint32_t label)
{
    if (label == 1)
        decoding_anomaly(decoding, COUNTER_MPLS_BAD_LABEL_ROUTER_ALERT);
    else if (label == 3)
        decoding_anomaly(decoding, COUNTER_MPLS_BAD_LABEL_IMPLICIT_NULL);
    else if (label >= 4 && label < 15)
        decoding_anomaly(decoding, COUNTER_MPLS_BAD_LABEL_RESERVED);
}

static uint32_t pass_mpls(struct decoding decoding, struct slice *rest)
{
    enum { BOTTOM_OF_STACK = 0x100, CONTROL_WORD = 4 };
    decoding_count(decoding, COUNTER_DECODER_MPLS);
    uint32_t entry = 0;
    while (!(entry & BOTTOM_OF_STACK))
        if (!cursor_be32(rest, &entry))
            return decoding_dead_end(decoding, COUNTER_MPLS_HEADER_TOO_SMALL);
    check_last_label(decoding, entry >> 12);
    if (rest->length < CONTROL_WORD)
        return decoding_dead_end(decoding, COUNTER_MPLS_PKT_TOO_SMALL);
    /* MPLS does not say what it holds: the first four bits tell. */
    if (rest->data[0] >> 4 == 0) {
        *rest = slice_from(*rest, CONTROL_WORD);
        return ETHER_ETHERNET;
    }
    uint32_t type = link_type_of_ip(*rest);
    return type ? type : decoding_dead_end(decoding, COUNTER_MPLS_UNKNOWN_PAYLOAD_TYPE);
}

static uint32_t pass_nsh(struct decoding decoding, struct slice *rest)
{
    enum { NSH_HEADER = 8 };
    static const uint32_t types[] = {ETHER_NOTHING,  ETHER_IPV4, ETHER_IPV6,
                                     ETHER_ETHERNET, ETHER_NSH,  ETHER_MPLS};
    if (rest->length < NSH_HEADER)
        return decoding_dead_end(decoding, COUNTER_NSH_HEADER_TOO_SMALL);
    decoding_count(decoding, COUNTER_DECODER_NSH);
    const uint8_t *header = rest->data;
    size_t length = (size_t)(header[1] & 0x3f) * 4;
    if (header[0] >> 6)
        return decoding_dead_end(decoding, COUNTER_NSH_UNSUPPORTED_VERSION);
    if (length < NSH_HEADER || !cursor_skip(rest, length))
        return decoding_dead_end(decoding, COUNTER_NSH_BAD_HEADER_LENGTH);
    if (!header[3] || header[3] >= COUNT_OF(types))
        return decoding_dead_end(decoding, COUNTER_NSH_UNKNOWN_PAYLOAD);
    return types[header[3]];
}

/* Of what 802.2 can carry, only SNAP and the old access point for IP lead to packets. */
static uint32_t pass_llc(struct decoding decoding, struct slice *rest)
{
    enum { OUI_ETHERNET = 0, OUI_TUNNEL = 0xf8, OUI_BRIDGED = 0x80c2 };
    enum { BRIDGED_WITH_FCS = 1, BRIDGED = 7, BRIDGED_PADDING = 2 };
    if (slice_starts_with(*rest, SLICE("\x06\x06\x03"))) {
        *rest = slice_from(*rest, 3);
        return ETHER_IPV4;
    }
    if (!slice_starts_with(*rest, SLICE("\xaa\xaa")))
        return ETHER_NOTHING;
    struct slice header;
    if (!cursor_take(rest, 8, &header))
        return decoding_dead_end(decoding, COUNTER_LLC_HEADER_TOO_SMALL);
    decoding_count(decoding, COUNTER_DECODER_SNAP);
    uint32_t vendor = load_be32(header.data + 2) & 0xffffff, type = load_be16(header.data + 6);
    if (vendor == OUI_BRIDGED && (type == BRIDGED || type == BRIDGED_WITH_FCS)) {
        *rest = slice_from(*rest, BRIDGED_PADDING);
        return ETHER_ETHERNET;
    }
    return vendor == OUI_ETHERNET || vendor == OUI_TUNNEL ? type : ETHER_NOTHING;
}

void link_drop_trailer(struct decoding decoding, struct slice *rest, size_t length)
{
    size_t wire = decoding.packet->wire_length, captured = decoding.packet->frame_length;
    length -= MIN_OF(length, wire - MIN_OF(wire, captured));
    rest->length -= MIN_OF(length, rest->length);
}

static uint32_t pass_macsec(struct decoding decoding, struct slice *rest)
{
    enum { VERSION = 0x80, HAS_SCI = 0x20, ENCRYPTED = 0x08, OTHER_ICV = 0x04 };
    enum { TAG = 6, SCI = 8, USUAL_ICV = 16, LEAST_ICV = 8 };
    struct slice tag;
    if (!cursor_take(rest, TAG, &tag) || (tag.data[0] & HAS_SCI && !cursor_skip(rest, SCI)))
        return decoding_dead_end(decoding, COUNTER_MACSEC_HEADER_TOO_SMALL);
    decoding_count(decoding, COUNTER_DECODER_MACSEC);
    if (tag.data[0] & VERSION)
        return decoding_dead_end(decoding, COUNTER_MACSEC_UNSUPPORTED_VERSION);
    if (tag.data[0] & ENCRYPTED)
        return decoding_give_up(decoding, COUNTER_MACSEC_ENCRYPTED);
    /* A short frame states its length, since padding follows its ICV. */
    size_t short_length = tag.data[1] & 0x3f;
    if (short_length)
        *rest = slice_head(*rest, short_length);
    else
        link_drop_trailer(decoding, rest, tag.data[0] & OTHER_ICV ? LEAST_ICV : USUAL_ICV);
    return link_pass_fixed(decoding, rest, 2, 0, COUNTER_MACSEC_HEADER_TOO_SMALL);
}

/* What links say among themselves. None of it carries IP, so nothing is lost with it. */
static bool is_housekeeping(uint32_t type)
{
    static const uint16_t types[] = {
        0x0842, /* Wake-on-LAN */
        0x2000, /* CDP */
        0x2001, /* NHRP */
        0x6002, /* MOP */
        0x8035, /* RARP and SLARP */
        0x8808, /* flow control */
        0x8809, /* LACP */
        0x888e, /* EAPOL */
        0x88cc, /* LLDP */
        0x88f7, /* PTP */
        0x8902, /* CFM */
        0x9000, /* loop tests */
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

static uint32_t meet_unknown_type(struct decoding decoding, uint32_t outer, enum counter unknown)
{
    if (outer == ETHER_ETHERNET)
        decoding_anomaly(decoding, COUNTER_ETHERNET_UNKNOWN_ETHERTYPE);
    else if (outer == ETHER_VLAN || outer == ETHER_QINQ || outer == ETHER_OLD_QINQ)
        decoding_anomaly(decoding, COUNTER_VLAN_UNKNOWN_TYPE);
    else if (outer == ETHER_VNTAG)
        decoding_anomaly(decoding, COUNTER_VNTAG_UNKNOWN_TYPE);
    return decoding_give_up(decoding, unknown);
}

/* `outer` is the type of the layer before. */
static uint32_t pass_layer(struct decoding decoding, uint32_t outer, uint32_t type,
                           struct slice *rest, unsigned *vlan_count, enum counter unknown)
{
    switch (type) {
    case ETHER_ETHERNET:
        return link_pass_fixed(decoding, rest, ETHERNET_HEADER, 12, COUNTER_ETHERNET_PKT_TOO_SMALL);
    case ETHER_VLAN:
    case ETHER_QINQ:
    case ETHER_OLD_QINQ:
        return pass_vlan(decoding, rest, (*vlan_count)++);
    case ETHER_VNTAG:
        return link_pass_fixed(decoding, rest, 6, 4, COUNTER_VNTAG_HEADER_TOO_SMALL);
    case ETHER_BACKBONE:
        return link_pass_fixed(decoding, rest, 18, 16, COUNTER_IEEE8021AH_HEADER_TOO_SMALL);
    case ETHER_FABRIC_PATH:
        return link_pass_fixed(decoding, rest, 16, 14, COUNTER_DCE_PKT_TOO_SMALL);
    case ETHER_PPPOE:
        return pass_pppoe(decoding, rest);
    case ETHER_PPPOE_DISCOVERY:
        return check_pppoe_discovery(decoding, *rest);
    case ETHER_PPP:
        return pass_ppp(decoding, rest);
    case ETHER_MPLS:
    case ETHER_MPLS_MULTICAST:
        return pass_mpls(decoding, rest);
    case ETHER_NSH:
        return pass_nsh(decoding, rest);
    case ETHER_MACSEC:
        return pass_macsec(decoding, rest);
    case ETHER_LLC:
        return pass_llc(decoding, rest);
    case ETHER_HDLC:
        return link_pass_fixed(decoding, rest, 4, 2, COUNTER_CHDLC_PKT_TOO_SMALL);
    case ETHER_ARP:
        decoding_count(decoding, COUNTER_DECODER_ARP);
        decoding.packet->flags |= PACKET_ARP;
        decoding.packet->network = decoding.packet->transport = decoding.packet->payload =
            (uint16_t)(rest->data - decoding.packet->frame);
        return ETHER_NOTHING;
    case ETHER_RADIOTAP:
        return wifi_pass_radiotap(decoding, rest);
    case ETHER_WIFI:
    case ETHER_WIFI_PADDED:
    case ETHER_WIFI_ANY_ORDER:
        return wifi_pass_header(decoding, type, rest);
    default:
        /* 802.3 has its length here, and a cooked header a small number. */
        if (type <= ETHERNET_MAX_LENGTH)
            return ETHER_LLC;
        return is_housekeeping(type) ? ETHER_NOTHING : meet_unknown_type(decoding, outer, unknown);
    }
}

void link_decode_or_count(struct decoding decoding, uint32_t type, struct slice rest,
                          enum counter unknown)
{
    unsigned vlan_count = 0;
    uint32_t outer = ETHER_NOTHING;
    while (type != ETHER_IPV4 && type != ETHER_IPV6 && type != ETHER_NOTHING) {
        uint32_t inner = pass_layer(decoding, outer, type, &rest, &vlan_count, unknown);
        outer = type;
        type = inner;
        unknown = COUNTER_DECODER_UNKNOWN_ETHERTYPE;
    }
    if (type == ETHER_IPV4)
        ipv4_decode(decoding, rest);
    else if (type == ETHER_IPV6)
        ipv6_decode(decoding, rest);
}

static bool is_tag(unsigned type)
{
    return type == ETHER_VLAN || type == ETHER_QINQ || type == ETHER_OLD_QINQ;
}

/* A packet holds two IDs, and 0 for none. An Ethernet header tells of a third, and of an ID of 0.
 */
size_t packet_vlan_tags(const struct packet *packet, uint16_t ids[PACKET_MOST_TAGS])
{
    enum { ADDRESSES = 12 };
    size_t count = 0;
    struct slice rest = slice_from(slice_of(packet->frame, packet->frame_length), ADDRESSES);
    for (uint32_t tag; packet->link == LINK_ETHERNET && count < PACKET_MOST_TAGS &&
                       cursor_be32(&rest, &tag) && is_tag(tag >> 16);)
        ids[count++] = tag & 0xfff;
    size_t known = packet->vlans[1] ? 2 : packet->vlans[0] != 0;
    if (count >= known && (!known || ids[0] == packet->vlans[0]))
        return count;
    memcpy(ids, packet->vlans, sizeof packet->vlans);
    return known;
}

/*
 * Tunnels in UDP. Other traffic uses their ports by chance, so a datagram counts as malformed only
 * once its first bytes are the tunnel's.
 */
#include "tunnel.h"

static struct tunnel read_vxlan(struct slice rest)
{
    enum { VXLAN_HEADER = 8, VNI_PRESENT = 0x08 };
    if (rest.length < VXLAN_HEADER + ETHERNET_HEADER || !(rest.data[0] & VNI_PRESENT))
        return no_tunnel(COUNTER_NONE);
    return (struct tunnel){ETHER_ETHERNET, slice_from(rest, VXLAN_HEADER), COUNTER_DECODER_VXLAN,
                           load_be32(rest.data + 4) >> 8, .has_vni = true};
}

static struct tunnel read_geneve(struct slice rest)
{
    struct slice header;
    if (!cursor_take(&rest, 8, &header) || header.data[0] >> 6 ||
        !cursor_skip(&rest, (size_t)header.data[0] * 4))
        return no_tunnel(COUNTER_NONE);
    uint16_t type = load_be16(header.data + 2);
    if (type != ETHER_ETHERNET && type != ETHER_IPV4 && type != ETHER_IPV6)
        return no_tunnel(COUNTER_NONE);
    return (struct tunnel){type, rest, COUNTER_DECODER_GENEVE, load_be32(header.data + 4) >> 8,
                           .has_vni = true};
}

/* Teredo has no header, so only an IPv6 packet that fills the datagram exactly is taken for it. */
static struct tunnel read_teredo(struct slice rest)
{
    enum { ORIGIN_INDICATION = 8 };
    if (slice_starts_with(rest, SLICE("\0\0")))
        rest = slice_from(rest, ORIGIN_INDICATION);
    if (rest.length < IPV6_HEADER || rest.data[0] >> 4 != 6)
        return no_tunnel(COUNTER_NONE);
    size_t body = load_be16(rest.data + 4);
    uint8_t next_header = rest.data[6], hop_limit = rest.data[7];
    if (IPV6_HEADER + body != rest.length || !hop_limit || (!next_header && body < 8))
        return no_tunnel(COUNTER_NONE);
    return (struct tunnel){.type = ETHER_IPV6, .inside = rest, .counter = COUNTER_DECODER_TEREDO};
}

/* Each extension header states its length in words, and ends with the type of the next. */
static enum counter skip_gtp_extensions(struct slice *rest, uint8_t next)
{
    for (struct slice extension; next; next = extension.data[extension.length - 1])
        if (!rest->length || !rest->data[0] ||
            !cursor_take(rest, (size_t)rest->data[0] * 4, &extension))
            return COUNTER_GTP_BAD_EXTENSION_LENGTH;
    return COUNTER_NONE;
}

static struct tunnel read_gtp(struct slice rest)
{
    enum { VERSION_1 = 0x3, USER_DATA = 255, HAS_OPTIONS = 7, HAS_EXTENSION = 4 };
    if (rest.length < 2 || rest.data[0] >> 4 != VERSION_1 || rest.data[1] != USER_DATA)
        return no_tunnel(COUNTER_NONE);
    uint8_t flags = rest.data[0];
    struct slice header;
    if (!cursor_take(&rest, flags & HAS_OPTIONS ? 12 : 8, &header))
        return no_tunnel(COUNTER_GTP_HEADER_TOO_SMALL);
    enum counter fault = skip_gtp_extensions(&rest, flags & HAS_EXTENSION ? header.data[11] : 0);
    if (fault)
        return no_tunnel(fault);
    uint32_t type = link_type_of_ip(rest);
    if (!type && rest.length)
        return no_tunnel(COUNTER_GTP_UNKNOWN_PAYLOAD);
    return tunnel_of(COUNTER_DECODER_GTP, type, rest);
}

static uint32_t type_in_tzsp(uint8_t encapsulation, struct slice inside)
{
    switch (encapsulation) {
    case 1:
        return ETHER_ETHERNET;
    case 4:
        return ETHER_PPP;
    case 7:
        return link_type_of_ip(inside);
    case 18:
        return ETHER_WIFI;
    case 126:
        return ETHER_RADIOTAP;
    default:
        return ETHER_NOTHING;
    }
}

static struct tunnel read_tzsp(struct slice rest)
{
    enum { VERSION = 1, TO_TRANSMIT = 1, TAG_PADDING = 0, TAG_END = 1 };
    struct slice header;
    if (!cursor_take(&rest, 4, &header) || header.data[0] != VERSION ||
        header.data[1] > TO_TRANSMIT || header.data[2])
        return no_tunnel(COUNTER_NONE);
    for (uint8_t tag = TAG_PADDING, length; tag != TAG_END;)
        if (!cursor_u8(&rest, &tag) ||
            (tag > TAG_END && (!cursor_u8(&rest, &length) || !cursor_skip(&rest, length))))
            return no_tunnel(COUNTER_TZSP_HEADER_TOO_SMALL);
    uint32_t type = type_in_tzsp(header.data[3], rest);
    return type ? tunnel_of(COUNTER_DECODER_TZSP, type, rest)
                : no_tunnel(COUNTER_DECODER_UNKNOWN_LINK_TYPE);
}

static struct tunnel read_capwap(struct slice rest)
{
    enum { CAPWAP_HEADER = 8, NATIVE = 0x100, FRAGMENT = 0x80, KEEP_ALIVE = 0x08, WIFI = 1 };
    /* After a preamble of type 1 comes a DTLS record, whose version starts with 0xfe. */
    if (rest.length > 5 && rest.data[0] == 1 && rest.data[5] == 0xfe)
        return no_tunnel(COUNTER_CAPWAP_ENCRYPTED);
    if (rest.length < 4 || rest.data[0])
        return no_tunnel(COUNTER_NONE);
    uint32_t bits = load_be32(rest.data);
    size_t length = (size_t)(bits >> 19) * 4;
    struct slice header;
    if (length < CAPWAP_HEADER || !cursor_take(&rest, length, &header))
        return no_tunnel(COUNTER_CAPWAP_BAD_HEADER_LENGTH);
    if (bits & KEEP_ALIVE)
        return no_tunnel(COUNTER_NONE);
    if (bits & NATIVE && (bits >> 9 & 31) != WIFI)
        return no_tunnel(COUNTER_DECODER_UNKNOWN_LINK_TYPE);
    if (bits & FRAGMENT && load_be16(header.data + 6) >> 3)
        return no_tunnel(COUNTER_CAPWAP_FRAGMENTS);
    return tunnel_of(COUNTER_DECODER_CAPWAP, bits & NATIVE ? ETHER_WIFI_ANY_ORDER : ETHER_ETHERNET,
                     rest);
}

/* IKE shares the port, and starts with four zeros where ESP has its index. */
static struct tunnel read_esp(struct slice rest)
{
    return no_tunnel(rest.length >= 8 && load_be32(rest.data) ? COUNTER_DECODER_ESP_IN_UDP
                                                              : COUNTER_NONE);
}

/* Far stricter than opening is, as this is asked of traffic that nobody called a tunnel. */
static bool carries_ip_in_ethernet(struct tunnel tunnel)
{
    struct slice rest = slice_from(tunnel.inside, 12);
    uint16_t type;
    if (tunnel.type != ETHER_ETHERNET || !cursor_be16(&rest, &type) ||
        (type == ETHER_VLAN && (!cursor_skip(&rest, 2) || !cursor_be16(&rest, &type))))
        return false;
    return type && type == link_type_of_ip(rest);
}

static struct tunnel read_unlisted(struct slice rest)
{
    if (slice_starts_with(rest, SLICE("\x08\0\0\0")) && carries_ip_in_ethernet(read_vxlan(rest)))
        return no_tunnel(COUNTER_VXLAN_UNLISTED_PORT);
    return no_tunnel(carries_ip_in_ethernet(read_geneve(rest)) ? COUNTER_GENEVE_UNLISTED_PORT
                                                               : COUNTER_NONE);
}

static struct tunnel read_as(enum udp_tunnel kind, const struct packet *packet)
{
    struct slice payload = packet_payload(packet);
    switch (kind) {
    case UDP_TEREDO:
        return read_teredo(payload);
    case UDP_GENEVE:
        return read_geneve(payload);
    case UDP_VXLAN:
        return read_vxlan(payload);
    case UDP_GTP:
        return read_gtp(payload);
    case UDP_TZSP:
        return read_tzsp(payload);
    case UDP_CAPWAP:
        return read_capwap(payload);
    case UDP_L2TP:
        return l2tp_read_in_udp(payload, packet_missing_length(packet));
    default:
        return read_esp(payload);
    }
}

/*
 * A sender's port is often a hash of what it carries, and may be another tunnel's by chance. So
 * the receiver's port is asked first, and a reading that opens beats one that does not.
 */
struct tunnel tunnel_read_udp(const struct tunnel_ports *ports, const struct packet *packet)
{
    unsigned receiver = ports->tunnels[packet->destination_port];
    unsigned sender = ports->tunnels[packet->source_port] & ~receiver;
    enum counter fault = COUNTER_NONE;
    for (unsigned left = receiver | sender << 8; left; left &= left - 1) {
        struct tunnel tunnel = read_as(1U << (unsigned)__builtin_ctz(left) % 8, packet);
        if (tunnel.type)
            return tunnel;
        fault = fault ? fault : tunnel.counter;
    }
    return fault ? no_tunnel(fault) : read_unlisted(packet_payload(packet));
}

/*
 * Tunnels. Their headers are read twice: once to mark the outer packet and charge it with what is
 * wrong, and once to enter. That keeps tunnel state out of the packet.
 */
#include "layers.h"

struct tunnel {
    uint16_t type; /* of what it holds; ETHER_NOTHING if this is no tunnel */
    struct slice inside;
    enum counter counter; /* of its kind, or of what is wrong with it */
    uint32_t vni;
    bool has_vni;
};

static struct tunnel no_tunnel(enum counter why)
{
    return (struct tunnel){.counter = why};
}

static struct tunnel read_vxlan(struct slice rest)
{
    enum { VXLAN_HEADER = 8, VNI_PRESENT = 0x08 };
    if (rest.length < VXLAN_HEADER + ETHERNET_HEADER || !(rest.data[0] & VNI_PRESENT))
        return no_tunnel(COUNTER_NONE);
    return (struct tunnel){ETHER_ETHERNET, slice_from(rest, VXLAN_HEADER), COUNTER_DECODER_VXLAN,
                           load_be32(rest.data + 4) >> 8, true};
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
                           true};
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

static struct tunnel read_udp(const struct decoder *decoder, const struct packet *packet)
{
    struct slice payload = packet_payload(packet);
    unsigned listed =
        tunnel_ports_find(decoder->ports, packet->source_port, packet->destination_port);
    struct tunnel tunnel = listed & UDP_TEREDO ? read_teredo(payload) : no_tunnel(COUNTER_NONE);
    if (!tunnel.type && listed & UDP_GENEVE)
        tunnel = read_geneve(payload);
    if (!tunnel.type && listed & UDP_VXLAN)
        tunnel = read_vxlan(payload);
    return tunnel;
}

static struct tunnel mirrored(uint16_t type, struct slice inside)
{
    return (struct tunnel){.type = type, .inside = inside, .counter = COUNTER_DECODER_ERSPAN};
}

/* Types II and III. */
static struct tunnel read_erspan(struct slice rest)
{
    enum { TYPE_II = 1, TYPE_III = 2, FRAME_IS_IP = 2, HAS_SUBHEADER = 1 };
    unsigned version = rest.length ? rest.data[0] >> 4 : TYPE_II;
    if (version != TYPE_II && version != TYPE_III)
        return no_tunnel(COUNTER_ERSPAN_UNSUPPORTED_VERSION);
    struct slice header;
    if (!cursor_take(&rest, version == TYPE_II ? 8 : 12, &header))
        return no_tunnel(COUNTER_ERSPAN_HEADER_TOO_SMALL);
    if (version == TYPE_II)
        return mirrored(ETHER_ETHERNET, rest);
    if ((header.data[11] & HAS_SUBHEADER) && !cursor_skip(&rest, 8))
        return no_tunnel(COUNTER_ERSPAN_HEADER_TOO_SMALL);
    if ((header.data[10] >> 2 & 31) != FRAME_IS_IP)
        return mirrored(ETHER_ETHERNET, rest);
    return mirrored(rest.length && rest.data[0] >> 4 == 6 ? ETHER_IPV6 : ETHER_IPV4, rest);
}

enum gre_flag {
    GRE_CHECKSUM = 0x8000,
    GRE_ROUTING = 0x4000,
    GRE_KEY = 0x2000,
    GRE_SEQUENCE = 0x1000,
    GRE_ACKNOWLEDGEMENT = 0x0080, /* version 1 only */
    GRE_VERSION = 0x0007,
};

static bool skip_gre_fields(struct slice *rest, uint16_t flags)
{
    int words = !!(flags & (GRE_CHECKSUM | GRE_ROUTING)) + !!(flags & GRE_KEY) +
                !!(flags & GRE_SEQUENCE) + ((flags & GRE_VERSION) && (flags & GRE_ACKNOWLEDGEMENT));
    if (!cursor_skip(rest, (size_t)words * 4))
        return false;
    /* Source route entries end in their length, and the list ends with an empty one. */
    for (uint32_t entry = flags & GRE_ROUTING ? 1 : 0; entry & 0xff;)
        if (!cursor_be32(rest, &entry) || !cursor_skip(rest, entry & 0xff))
            return false;
    return true;
}

static struct tunnel read_gre(struct slice rest)
{
    uint16_t flags, type;
    if (!cursor_be16(&rest, &flags) || !cursor_be16(&rest, &type))
        return no_tunnel(COUNTER_GRE_PKT_TOO_SMALL);
    unsigned version = flags & GRE_VERSION;
    if (version > 1)
        return no_tunnel(COUNTER_GRE_WRONG_VERSION);
    if (version == 1 && type != ETHER_PPP)
        return no_tunnel(COUNTER_GRE_VERSION1_WRONG_PROTOCOL);
    if (version == 1 && !(flags & GRE_KEY))
        return no_tunnel(COUNTER_GRE_VERSION1_NO_KEY);
    if (!skip_gre_fields(&rest, flags))
        return no_tunnel(COUNTER_GRE_PKT_TOO_SMALL);
    /* ERSPAN type I has no header, and differs from type II in having no sequence number. */
    if (type == ETHER_ERSPAN && !(flags & GRE_SEQUENCE))
        return mirrored(ETHER_ETHERNET, rest);
    if (type == ETHER_ERSPAN || type == ETHER_ERSPAN3)
        return read_erspan(rest);
    return (struct tunnel){.type = rest.length ? type : ETHER_NOTHING, .inside = rest};
}

static void note_tunnel(struct decoding decoding, struct tunnel tunnel)
{
    if (tunnel.type)
        decoding.packet->flags |= PACKET_TUNNEL;
    if (tunnel.counter && tunnel.type)
        decoding_count(decoding, tunnel.counter);
    else if (tunnel.counter)
        decoding_anomaly(decoding, tunnel.counter);
}

void tunnel_look_in_udp(struct decoding decoding)
{
    note_tunnel(decoding, read_udp(decoding.decoder, decoding.packet));
}

void tunnel_look_in_gre(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_GRE);
    note_tunnel(decoding, read_gre(rest));
}

static struct tunnel read_tunnel(const struct decoder *decoder, const struct packet *outer)
{
    if (outer->protocol == IP_UDP)
        return read_udp(decoder, outer);
    if (outer->protocol == IP_GRE)
        return read_gre(ip_body(outer));
    return (struct tunnel){.type = outer->protocol == IP_IPV6 ? ETHER_IPV6 : ETHER_IPV4,
                           .inside = ip_body(outer)};
}

bool packet_decode_inner(struct decoder *decoder, const struct packet *outer, struct packet *inner)
{
    if (!(outer->flags & PACKET_TUNNEL))
        return false;
    struct tunnel tunnel = read_tunnel(decoder, outer);
    if (tunnel.has_vni)
        decoder->vni = tunnel.vni;
    /* The frame ends with the tunnel, so that no inner length can reach into what follows it. */
    *inner = (struct packet){
        .frame = outer->frame,
        .time = outer->time,
        .frame_length = (uint32_t)(tunnel.inside.data + tunnel.inside.length - outer->frame),
        .wire_length = outer->wire_length,
        .vlans = {outer->vlans[0], outer->vlans[1]},
        .flags = PACKET_INNER,
        .link = outer->link,
        .interface = outer->interface,
    };
    link_decode((struct decoding){decoder, inner}, tunnel.type, tunnel.inside);
    return inner->ip_version != 0;
}

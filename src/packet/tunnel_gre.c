/* GRE, and the mirrors that travel in it. */
#include "tunnel.h"

enum { ERSPAN_VLAN = 0x0fff };

static struct tunnel mirrored(uint32_t type, struct slice inside)
{
    return tunnel_of(COUNTER_DECODER_ERSPAN, type, inside);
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
    if (version == TYPE_III && (header.data[11] & HAS_SUBHEADER) && !cursor_skip(&rest, 8))
        return no_tunnel(COUNTER_ERSPAN_HEADER_TOO_SMALL);
    struct tunnel tunnel = mirrored(ETHER_ETHERNET, rest);
    if (version == TYPE_III && (header.data[10] >> 2 & 31) == FRAME_IS_IP)
        tunnel.type = rest.length && rest.data[0] >> 4 == 6 ? ETHER_IPV6 : ETHER_IPV4;
    tunnel.link_lead = (uint8_t)(rest.data - header.data);
    tunnel.vlan = load_be16(header.data) & ERSPAN_VLAN;
    return tunnel;
}

enum gre_flag {
    GRE_CHECKSUM = 0x8000,
    GRE_ROUTING = 0x4000,
    GRE_KEY = 0x2000,
    GRE_SEQUENCE = 0x1000,
    GRE_STRICT_ROUTE = 0x0800,
    GRE_RECURSION = 0x0700,
    GRE_ACKNOWLEDGEMENT = 0x0080, /* version 1 only */
    GRE_RESERVED = 0x0078,
    GRE_VERSION = 0x0007,
};

static enum counter skip_gre_fields(struct slice *rest, uint16_t flags)
{
    bool enhanced = flags & GRE_VERSION;
    int words = !!(flags & (GRE_CHECKSUM | GRE_ROUTING)) + !!(flags & GRE_KEY) +
                !!(flags & GRE_SEQUENCE) + (enhanced && (flags & GRE_ACKNOWLEDGEMENT));
    if (!cursor_skip(rest, (size_t)words * 4))
        return enhanced ? COUNTER_GRE_VERSION1_HDR_TOO_BIG : COUNTER_GRE_VERSION0_HDR_TOO_BIG;
    /* Source route entries end in their length, and the list ends with an empty one. */
    for (uint32_t entry = flags & GRE_ROUTING ? 1 : 0; entry & 0xff;)
        if (!cursor_be32(rest, &entry) || !cursor_skip(rest, entry & 0xff))
            return enhanced ? COUNTER_GRE_VERSION1_MALFORMED_SRE_HDR
                            : COUNTER_GRE_VERSION0_MALFORMED_SRE_HDR;
    return COUNTER_NONE;
}

static enum counter flags_remark(unsigned flags)
{
    if (!(flags & GRE_VERSION))
        return flags & GRE_RECURSION                          ? COUNTER_GRE_VERSION0_RECUR
               : flags & (GRE_RESERVED | GRE_ACKNOWLEDGEMENT) ? COUNTER_GRE_VERSION0_FLAGS
                                                              : COUNTER_NONE;
    return flags & GRE_CHECKSUM       ? COUNTER_GRE_VERSION1_CHKSUM
           : flags & GRE_ROUTING      ? COUNTER_GRE_VERSION1_ROUTE
           : flags & GRE_STRICT_ROUTE ? COUNTER_GRE_VERSION1_SSR
           : flags & GRE_RECURSION    ? COUNTER_GRE_VERSION1_RECUR
           : flags & GRE_RESERVED     ? COUNTER_GRE_VERSION1_FLAGS
                                      : COUNTER_NONE;
}

enum counter tunnel_remark_on_gre(struct slice rest, const struct packet *outer)
{
    uint16_t flags = 0, type = 0, vlan = 0;
    if (!cursor_be16(&rest, &flags) || !cursor_be16(&rest, &type) || skip_gre_fields(&rest, flags))
        return COUNTER_NONE;
    if (type == ETHER_ERSPAN && flags & GRE_SEQUENCE && outer->vlans[1] &&
        cursor_be16(&rest, &vlan) && vlan & ERSPAN_VLAN)
        return COUNTER_ERSPAN_TOO_MANY_VLAN_LAYERS;
    return flags_remark(flags);
}

/* Aruba numbers an access point's tunnels in the type, in steps of 16. */
static bool is_aruba(uint16_t type)
{
    return type >= 0x8200 && type <= 0x8370 && type % 16 == 0;
}

struct tunnel tunnel_read_gre(struct slice rest)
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
    enum counter fault = skip_gre_fields(&rest, flags);
    if (fault)
        return no_tunnel(fault);
    /* ERSPAN type I has no header, and differs from type II in having no sequence number. */
    if (type == ETHER_ERSPAN && !(flags & GRE_SEQUENCE))
        return mirrored(ETHER_ETHERNET, rest);
    if (type == ETHER_ERSPAN || type == ETHER_ERSPAN3)
        return read_erspan(rest);
    if (type && type <= ETHERNET_MAX_LENGTH)
        return no_tunnel(COUNTER_GRE_UNKNOWN_TYPE);
    if (is_aruba(type) && rest.length)
        return tunnel_of(COUNTER_DECODER_ARUBA, ETHER_WIFI, rest);
    return (struct tunnel){.type = rest.length ? type : ETHER_NOTHING, .inside = rest};
}

/* L2TP's data messages: version 2 (RFC 2661) and version 3 (RFC 3931). */
#include "tunnel.h"

enum { CONTROL = 0x8000, HAS_LENGTH = 0x4000, HAS_SEQUENCE = 0x0800, HAS_OFFSET = 0x0200 };
enum { SESSION_ID = 4, MOST_COOKIE = 8, SUBLAYER = 4 };

/* Whether an IP packet starts here and runs to the end, but for Ethernet's padding and checksum. */
static bool fills(uint32_t type, struct slice bytes, size_t missing)
{
    enum { MOST_TRAILER = 32 };
    if (!type || bytes.length < IPV4_HEADER || link_type_of_ip(bytes) != type ||
        (type == ETHER_IPV4 && (bytes.data[0] & 15) < 5))
        return false;
    size_t stated = type == ETHER_IPV4 ? load_be16(bytes.data + 2)
                                       : (size_t)IPV6_HEADER + load_be16(bytes.data + 4);
    size_t length = bytes.length + missing;
    return stated >= IPV4_HEADER && stated <= length && length - stated <= MOST_TRAILER;
}

static bool is_ethernet(struct slice bytes, size_t missing)
{
    uint16_t type;
    bytes = slice_from(bytes, 12);
    do {
        if (!cursor_be16(&bytes, &type))
            return false;
    } while ((type == ETHER_VLAN || type == ETHER_QINQ) && cursor_skip(&bytes, 2));
    switch (type) {
    case ETHER_ARP:
        return slice_starts_with(bytes, SLICE("\0\1\x08\0"));
    case ETHER_PPPOE:
        return slice_starts_with(bytes, SLICE("\x11\0"));
    default:
        return fills(type, bytes, missing);
    }
}

static uint32_t guess_type(struct slice bytes, size_t missing)
{
    if (is_ethernet(bytes, missing))
        return ETHER_ETHERNET;
    if (fills(link_type_of_ip(bytes), bytes, missing))
        return link_type_of_ip(bytes);
    if (slice_starts_with(bytes, SLICE("\xff\x03")) &&
        fills(link_type_of_ip(slice_from(bytes, 4)), slice_from(bytes, 4), missing))
        return ETHER_PPP;
    if (slice_starts_with(bytes, SLICE("\0\x21")) || slice_starts_with(bytes, SLICE("\0\x57")))
        return fills(link_type_of_ip(slice_from(bytes, 2)), slice_from(bytes, 2), missing)
                   ? ETHER_PPP
                   : ETHER_NOTHING;
    return ETHER_NOTHING;
}

/*
 * The ends agree beforehand on a cookie of 0, 4 or 8 bytes, on a sublayer, and on what they carry.
 * Nothing in the packet tells, so each layout is tried.
 */
static struct tunnel read_session(struct slice rest, size_t missing)
{
    enum { SERIAL_HEADER = 4 };
    if (!cursor_skip(&rest, SESSION_ID))
        return no_tunnel(COUNTER_L2TP_HEADER_TOO_SMALL);
    for (size_t skip = 0; skip <= MOST_COOKIE + SUBLAYER + SERIAL_HEADER; skip += 4) {
        uint32_t type = guess_type(slice_from(rest, skip), missing);
        if (type)
            return tunnel_of(COUNTER_DECODER_L2TP, type, slice_from(rest, skip));
    }
    return no_tunnel(COUNTER_L2TP_UNKNOWN_PAYLOAD);
}

struct tunnel l2tp_read_in_ip(struct slice rest, size_t missing)
{
    bool control = slice_starts_with(rest, SLICE("\0\0\0\0"));
    return control ? no_tunnel(COUNTER_NONE) : read_session(rest, missing);
}

struct tunnel l2tp_read_in_udp(struct slice rest, size_t missing)
{
    uint16_t flags, offset = 0;
    if (!cursor_be16(&rest, &flags) || flags & CONTROL)
        return no_tunnel(COUNTER_NONE);
    if ((flags & 15) == 3)
        return read_session(slice_from(rest, 2), missing);
    if ((flags & 15) != 2)
        return no_tunnel(COUNTER_NONE);
    size_t fields = 4 + (flags & HAS_LENGTH ? 2U : 0U) + (flags & HAS_SEQUENCE ? 4U : 0U);
    if (!cursor_skip(&rest, fields) || (flags & HAS_OFFSET && !cursor_be16(&rest, &offset)) ||
        !cursor_skip(&rest, offset))
        return no_tunnel(COUNTER_L2TP_HEADER_TOO_SMALL);
    return tunnel_of(COUNTER_DECODER_L2TP, rest.length ? ETHER_PPP : ETHER_NOTHING, rest);
}

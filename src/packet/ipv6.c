#include "layers.h"

enum next_header {
    NEXT_HOP_BY_HOP = 0,
    NEXT_ROUTING = 43,
    NEXT_FRAGMENT = 44,
    NEXT_AUTHENTICATION = 51,
    NEXT_NONE = 59,
    NEXT_DESTINATION = 60,
    NEXT_MOBILITY = 135,
    NEXT_HOST_IDENTITY = 139,
    NEXT_SHIM = 140,
};

/* How often each extension header has been met in one packet. */
struct chain {
    unsigned hop_by_hop, routing, fragment, authentication, destination;
};

/* 0 if `kind` is no extension header. Every one has at least 8 bytes. */
static size_t extension_length(uint8_t kind, struct slice rest)
{
    size_t field = rest.length > 1 ? rest.data[1] : 0;
    switch (kind) {
    case NEXT_FRAGMENT:
        return IPV6_FRAGMENT_HEADER;
    case NEXT_AUTHENTICATION:
        return (field + 2) * 4;
    case NEXT_HOP_BY_HOP:
    case NEXT_ROUTING:
    case NEXT_DESTINATION:
    case NEXT_MOBILITY:
    case NEXT_HOST_IDENTITY:
    case NEXT_SHIM:
        return (field + 1) * 8;
    default:
        return 0;
    }
}

static bool is_real_fragment(uint8_t kind, const uint8_t *header)
{
    enum { OFFSET_AND_MORE = 0xfff9 };
    return kind == NEXT_FRAGMENT && (load_be16(header + 2) & OFFSET_AND_MORE);
}

static enum counter options_fault(struct slice header, bool hop_by_hop)
{
    enum { PAD_N = 1 };
    /* Tunnel limit, router alert, jumbo payload and home address. */
    const struct slice known = SLICE("\x04\x05\xc2\xc9");
    struct slice options = slice_from(header, 2);
    bool unknown = false, any = false, empty_pad = false;
    for (uint8_t kind, length; cursor_u8(&options, &kind);) {
        if (!kind)
            continue;
        if (!cursor_u8(&options, &length) || !cursor_skip(&options, length))
            return COUNTER_IPV6_EXTHDR_INVALID_OPTLEN;
        empty_pad |= kind == PAD_N && !length;
        any |= kind != PAD_N;
        unknown |= kind != PAD_N && slice_find_byte(known, kind) == SLICE_NOT_FOUND;
    }
    if (unknown)
        return hop_by_hop ? COUNTER_IPV6_HOPOPTS_UNKNOWN_OPT : COUNTER_IPV6_DSTOPTS_UNKNOWN_OPT;
    if (!any)
        return hop_by_hop ? COUNTER_IPV6_HOPOPTS_ONLY_PADDING : COUNTER_IPV6_DSTOPTS_ONLY_PADDING;
    return empty_pad ? COUNTER_IPV6_ZERO_LEN_PADN : COUNTER_NONE;
}

static enum counter tunnel_fault(uint8_t protocol, struct slice inside)
{
    if (protocol == IP_IN_IP && inside.length < IPV4_HEADER)
        return COUNTER_IPV4_IN_IPV6_TOO_SMALL;
    if (protocol == IP_IN_IP && inside.data[0] >> 4 != 4)
        return COUNTER_IPV4_IN_IPV6_WRONG_VERSION;
    if (protocol == IP_IPV6 && inside.length < IPV6_HEADER)
        return COUNTER_IPV6_IN_IPV6_TOO_SMALL;
    return protocol == IP_IPV6 && inside.data[0] >> 4 != 6 ? COUNTER_IPV6_IN_IPV6_WRONG_VERSION
                                                           : COUNTER_NONE;
}

static enum counter extension_fault(struct chain *chain, uint8_t kind, struct slice header)
{
    switch (kind) {
    case NEXT_HOP_BY_HOP:
        return chain->hop_by_hop++ ? COUNTER_IPV6_EXTHDR_DUPL_HH : options_fault(header, true);
    case NEXT_DESTINATION:
        return chain->destination++ > 1 ? COUNTER_IPV6_EXTHDR_DUPL_DH
                                        : options_fault(header, false);
    case NEXT_ROUTING:
        if (chain->routing++)
            return COUNTER_IPV6_EXTHDR_DUPL_RH;
        return header.data[2] == 0 ? COUNTER_IPV6_RH_TYPE_0 : COUNTER_NONE;
    case NEXT_AUTHENTICATION:
        if (chain->authentication++)
            return COUNTER_IPV6_EXTHDR_DUPL_AH;
        return load_be16(header.data + 2) ? COUNTER_IPV6_EXTHDR_AH_RES_NOT_NULL : COUNTER_NONE;
    case NEXT_FRAGMENT:
        if (chain->fragment++)
            return COUNTER_IPV6_EXTHDR_DUPL_FH;
        if (header.data[1])
            return COUNTER_IPV6_FH_NON_ZERO_RESERVED_FIELD;
        return is_real_fragment(kind, header.data) ? COUNTER_NONE : COUNTER_IPV6_EXTHDR_USELESS_FH;
    default:
        return COUNTER_NONE;
    }
}

static void accept_fragment(struct decoding decoding, struct slice data)
{
    decoding.packet->flags |= PACKET_FRAGMENT;
    struct fragment_place place = packet_fragment_place(decoding.packet);
    if (place.offset + data.length > UINT16_MAX)
        decoding_anomaly(decoding, COUNTER_IPV6_FRAG_PKT_TOO_LARGE);
    else if (place.more && data.length % 8)
        decoding_anomaly(decoding, COUNTER_IPV6_FRAG_INVALID_LENGTH);
}

/* True if `rest` now begins with the header of the packet's protocol. */
static bool pass_extensions(struct decoding decoding, struct slice *rest)
{
    struct packet *packet = decoding.packet;
    bool reassembled = packet->flags & PACKET_REASSEMBLED;
    struct chain chain = {.fragment = reassembled};
    size_t length;
    while ((length = extension_length(packet->protocol, *rest))) {
        uint8_t kind = packet->protocol;
        struct slice header;
        if (!cursor_take(rest, length, &header)) {
            decoding_anomaly(decoding, COUNTER_IPV6_TRUNC_EXTHDR);
            return false;
        }
        if (!decoding_mark(decoding, *rest, &packet->transport))
            return false;
        packet->payload = packet->transport;
        packet->protocol = header.data[0];
        enum counter fault = extension_fault(&chain, kind, header);
        if (fault)
            decoding_anomaly(decoding, fault);
        if (is_real_fragment(kind, header.data)) {
            /* Fragments of fragments are illegal, and would let the same bytes be copied on and on.
             */
            if (!reassembled)
                accept_fragment(decoding, *rest);
            return false;
        }
    }
    return true;
}

void ipv6_decode(struct decoding decoding, struct slice rest)
{
    struct packet *packet = decoding.packet;
    decoding_count(decoding, COUNTER_DECODER_IPV6);
    if (rest.length < IPV6_HEADER || rest.data[0] >> 4 != 6) {
        decoding_anomaly(decoding, rest.length < IPV6_HEADER ? COUNTER_IPV6_PKT_TOO_SMALL
                                                             : COUNTER_IPV6_WRONG_IP_VERSION);
        return;
    }
    if (!decoding_mark(decoding, slice_from(rest, IPV6_HEADER), &packet->transport))
        return;
    packet->network = (uint16_t)(packet->transport - IPV6_HEADER);
    packet->payload = packet->transport;
    packet->ip_version = 6;
    packet->protocol = rest.data[6];

    size_t total = ip_stated_length(packet);
    if (total)
        rest = decoding_trim(decoding, rest, total, COUNTER_IPV6_TRUNC_PKT);
    rest = slice_from(rest, IPV6_HEADER);
    if (!pass_extensions(decoding, &rest))
        return;

    if (packet->protocol == IP_ICMP) {
        decoding_anomaly(decoding, COUNTER_IPV6_ICMPV4);
    } else if (packet->protocol == NEXT_NONE) {
        if (rest.length)
            decoding_anomaly(decoding, COUNTER_IPV6_DATA_AFTER_NONE_HEADER);
    } else if (!transport_decode(decoding, rest)) {
        decoding_anomaly(decoding, COUNTER_IPV6_UNKNOWN_NEXT_HEADER);
    } else if (tunnel_fault(packet->protocol, rest)) {
        decoding_anomaly(decoding, tunnel_fault(packet->protocol, rest));
    }
}

size_t ipv6_fragment_link(struct slice headers)
{
    size_t link = 6, at = IPV6_HEADER;
    while (at + IPV6_FRAGMENT_HEADER < headers.length) {
        size_t length = extension_length(headers.data[link], slice_from(headers, at));
        link = at;
        at += length;
    }
    return link;
}

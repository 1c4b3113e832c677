#include "envelope.h"

#include "../packet/layers.h"

enum { MACS_LENGTH = 12, TAG_LENGTH = 4, FRAGMENT_UNIT = 8 };

static void add_bytes(struct envelope *envelope, const uint8_t *bytes, size_t length)
{
    INVARIANT(envelope->head_length + length <= sizeof envelope->head);
    memcpy(envelope->head + envelope->head_length, bytes, length);
    envelope->head_length += (uint8_t)length;
}

static void add_be16(struct envelope *envelope, size_t value)
{
    uint8_t bytes[2];
    store_be16(bytes, value);
    add_bytes(envelope, bytes, sizeof bytes);
}

static void begin_vxlan(struct envelope *envelope, uint8_t tenant)
{
    const uint8_t header[VXLAN_HEADER_LENGTH] = {VXLAN_VNI_PRESENT, [4] = OVERFLOW_VNI >> 16,
                                                 OVERFLOW_VNI >> 8 & UINT8_MAX, tenant};
    envelope->head_length = 0;
    add_bytes(envelope, header, sizeof header);
}

bool envelope_holds_frame(const struct packet *packet)
{
    if (packet->link != LINK_ETHERNET || packet->flags & (PACKET_INNER | PACKET_REASSEMBLED) ||
        packet->network > ETHERNET_HEADER + 2 * TAG_LENGTH ||
        packet->frame_length > LARGEST_UDP_PAYLOAD - VXLAN_HEADER_LENGTH)
        return false;
    const uint8_t *type = packet->frame + MACS_LENGTH;
    while (load_be16(type) == ETHER_VLAN || load_be16(type) == ETHER_QINQ)
        type += TAG_LENGTH;
    return load_be16(type) == ETHER_IPV4 || load_be16(type) == ETHER_IPV6;
}

static void add_link_header(struct envelope *envelope, const struct packet *packet)
{
    static const uint8_t unknown[MACS_LENGTH];
    add_bytes(envelope, packet->link == LINK_ETHERNET ? packet->frame : unknown, MACS_LENGTH);
    for (size_t i = 0; i < (packet->vlans[1] ? 2U : packet->vlans[0] != 0); i++) {
        add_be16(envelope, ETHER_VLAN);
        add_be16(envelope, packet->vlans[i]);
    }
    add_be16(envelope, packet->ip_version == 4 ? ETHER_IPV4 : ETHER_IPV6);
}

static void add_fragment_header(struct envelope *envelope, struct slice header,
                                struct fragment_place place)
{
    enum { IP_FRAGMENT = 44, NEXT_HEADER_AT = 6 };
    uint8_t *ip = envelope->head + envelope->head_length;
    add_bytes(envelope, header.data, header.length);
    if (header.data[0] >> 4 == 4) {
        store_be16(ip + 2, header.length + envelope->body.length);
        store_be16(ip + 6, place.offset / FRAGMENT_UNIT | (place.more ? IPV4_MORE_FRAGMENTS : 0U));
        store_be16(ip + 10, 0);
        store_be16(ip + 10, checksum_of(slice_of(ip, header.length)));
        return;
    }
    store_be16(ip + 4, IPV6_FRAGMENT_HEADER + envelope->body.length);
    add_be16(envelope, (size_t)ip[NEXT_HEADER_AT] << 8);
    ip[NEXT_HEADER_AT] = IP_FRAGMENT;
    add_be16(envelope, place.offset | place.more);
    add_be16(envelope, place.id >> 16);
    add_be16(envelope, place.id);
}

size_t envelopes_make(const struct packet *packet, uint8_t tenant, uint32_t fragment_id,
                      struct envelope envelopes[MOST_ENVELOPES])
{
    struct envelope *first = envelopes, *second = envelopes + 1;
    struct slice frame = slice_of(packet->frame, packet->frame_length);
    begin_vxlan(first, tenant);
    first->body = frame;
    first->rigid = packet->flags & PACKET_CUT || !ip_stated_length(packet);
    if (LIKELY(envelope_holds_frame(packet)))
        return 1;
    add_link_header(first, packet);
    struct slice ip = slice_from(frame, packet->network);
    first->body = ip_stated_length(packet) ? slice_head(ip, ip_stated_length(packet)) : ip;
    struct slice header =
        slice_head(ip, packet->ip_version == 4 ? (ip.data[0] & 15U) * 4 : IPV6_HEADER);
    struct slice rest = slice_from(first->body, header.length);
    bool fits = envelope_size(first) <= LARGEST_UDP_PAYLOAD;
    /* Rules can ask whether a packet was reassembled, so the peer must do that too. */
    if (fits && (!(packet->flags & PACKET_REASSEMBLED) || rest.length <= FRAGMENT_UNIT))
        return 1;
    size_t half = (rest.length / 2 + FRAGMENT_UNIT - 1) / FRAGMENT_UNIT * FRAGMENT_UNIT;
    *second = *first;
    first->body = slice_head(rest, half);
    second->body = slice_from(rest, half);
    add_fragment_header(first, header, (struct fragment_place){fragment_id, 0, true});
    add_fragment_header(second, header,
                        (struct fragment_place){fragment_id, (uint32_t)half, false});
    return 2;
}

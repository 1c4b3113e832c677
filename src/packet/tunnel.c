/*
 * Tunnels. Their headers are read twice: once to mark the outer packet and charge it with what is
 * wrong, and once to enter. That keeps tunnel state out of the packet.
 */
#include "tunnel.h"

static void note_tunnel(struct decoding decoding, struct tunnel tunnel)
{
    if (tunnel.type)
        decoding.packet->flags |= PACKET_TUNNEL;
    if (tunnel.counter)
        decoding_note(decoding, tunnel.counter);
}

void tunnel_look_in_udp(struct decoding decoding)
{
    note_tunnel(decoding, tunnel_read_udp(decoding.decoder->ports, decoding.packet));
}

void tunnel_look_in_gre(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_GRE);
    struct tunnel tunnel = tunnel_read_gre(rest);
    note_tunnel(decoding, tunnel);
    enum counter remark = tunnel.type ? tunnel_remark_on_gre(rest, decoding.packet) : COUNTER_NONE;
    if (remark)
        decoding_anomaly(decoding, remark);
}

void tunnel_look_in_l2tp(struct decoding decoding, struct slice rest)
{
    note_tunnel(decoding, l2tp_read_in_ip(rest, packet_missing_length(decoding.packet)));
}

static struct tunnel read_tunnel(const struct decoder *decoder, const struct packet *outer)
{
    if (outer->protocol == IP_UDP)
        return tunnel_read_udp(decoder->ports, outer);
    if (outer->protocol == IP_GRE)
        return tunnel_read_gre(ip_body(outer));
    if (outer->protocol == IP_L2TP)
        return l2tp_read_in_ip(ip_body(outer), packet_missing_length(outer));
    return (struct tunnel){.type = outer->protocol == IP_IPV6 ? ETHER_IPV6 : ETHER_IPV4,
                           .inside = ip_body(outer)};
}

struct packet packet_inside(const struct packet *outer, struct slice inside)
{
    /* The frame ends with the tunnel, so that no inner length can reach into what follows it. */
    return (struct packet){
        .frame = outer->frame,
        .time = outer->time,
        .frame_length = (uint32_t)(inside.data + inside.length - outer->frame),
        .wire_length = outer->wire_length,
        .vlans = {outer->vlans[0], outer->vlans[1]},
        .flags = PACKET_INNER,
        .link = outer->link,
        .interface = outer->interface,
    };
}

bool packet_decode_inner(struct decoder *decoder, const struct packet *outer, struct packet *inner)
{
    if (!(outer->flags & PACKET_TUNNEL) || packet_is_aggregate(outer))
        return false;
    struct tunnel tunnel = read_tunnel(decoder, outer);
    if (tunnel.has_vni)
        decoder->vni = tunnel.vni;
    *inner = packet_inside(outer, tunnel.inside);
    bool tagged = tunnel.vlan && decoder->ports->erspan_vlans;
    if (tagged)
        inner->vlans[0] = 0;
    /* Only GRE names a type that may be unknown. */
    link_decode_or_count((struct decoding){decoder, inner}, tunnel.type, tunnel.inside,
                         COUNTER_GRE_UNKNOWN_TYPE);
    /* Some mirrors leave in the frame the tag that they name. */
    if (tagged && inner->vlans[0] != tunnel.vlan) {
        inner->vlans[1] = inner->vlans[0];
        inner->vlans[0] = tunnel.vlan;
    }
    if (inner->ip_version) {
        size_t header =
            (size_t)(inner->frame + inner->network - tunnel.inside.data) + tunnel.link_lead;
        inner->inner_link = MIN_OF(header / 2, PACKET_LINK_MASK) & PACKET_LINK_MASK;
    }
    return inner->ip_version || inner->flags & PACKET_ARP || packet_is_aggregate(inner);
}

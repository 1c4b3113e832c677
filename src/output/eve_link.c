/* What EVE says of the layers around IP: Ethernet, tunnels and ARP. */
#include "eve.h"

enum { ETHER_TYPE_AT = 2 * MAC_LENGTH, ETHERNET_LENGTH = ETHER_TYPE_AT + 2 };

struct wrapping {
    struct packet outermost, nearest;
    unsigned depth;
};

/* A packet does not remember its tunnels, so its frame is decoded again. */
static bool unwrap(const struct eve_config *config, const struct packet *packet,
                   struct wrapping *wrapping)
{
    struct counters uncounted = {0};
    struct decoder decoder = {&uncounted, &config->tunnel_ports, 0};
    const struct frame frame = {.data = packet->frame,
                                .length = packet->frame_length,
                                .wire_length = packet->wire_length,
                                .link = packet->link};
    packet_decode(&decoder, &frame, &wrapping->outermost);
    wrapping->nearest = wrapping->outermost;
    struct packet inner;
    for (wrapping->depth = 1; wrapping->nearest.ip_version; wrapping->depth++) {
        if (!(wrapping->nearest.flags & PACKET_TUNNEL) ||
            !packet_decode_inner(&decoder, &wrapping->nearest, &inner) ||
            inner.network <= wrapping->nearest.network)
            return false;
        if (inner.network >= packet->network)
            return true;
        wrapping->nearest = inner;
    }
    return false;
}

const char *eve_packet_source(const struct eve_config *config, const struct packet *packet)
{
    struct wrapping wrapping;
    if (packet->flags & PACKET_REASSEMBLED)
        return "defrag";
    if (!(packet->flags & PACKET_INNER))
        return "wire/pcap";
    if (!config->names_tunnels || !unwrap(config, packet, &wrapping))
        return "tunnel";
    const struct packet *outer = &wrapping.nearest;
    if (outer->protocol == IP_GRE)
        return "gre tunnel";
    if (outer->protocol != IP_UDP)
        return outer->ip_version == 4 ? "ipv4 tunnel" : "ipv6 tunnel";
    unsigned kinds =
        tunnel_ports_find(&config->tunnel_ports, outer->source_port, outer->destination_port);
    if (kinds & UDP_VXLAN)
        return "vxlan encapsulation";
    if (kinds & UDP_GENEVE)
        return "geneve encapsulation";
    return kinds & UDP_TEREDO ? "teredo tunnel" : "tunnel";
}

void eve_add_tunnel(const struct eve_config *config, struct text *json,
                    const struct sighting *sighting)
{
    struct wrapping wrapping;
    if (!unwrap(config, sighting->packet, &wrapping))
        return;
    const struct packet *outer = &wrapping.outermost;
    json_open_object(json, "tunnel");
    json_address(json, "src_ip", packet_source(outer), outer->ip_version);
    json_number(json, "src_port", outer->source_port);
    json_address(json, "dest_ip", packet_destination(outer), outer->ip_version);
    json_number(json, "dest_port", outer->destination_port);
    json_protocol(json, outer->protocol);
    json_number(json, "depth", wrapping.depth);
    json_string(json, "pkt_src",
                sighting->packet->flags & PACKET_REASSEMBLED ? "defrag" : "wire/pcap");
    json_close_object(json);
}

static void add_mac(struct text *json, const char *key, struct slice mac)
{
    json_raw(json, key, SLICE("\""));
    for (size_t i = 0; i < mac.length; i++) {
        text_add_string(json, i ? ":" : "");
        text_add_hex(json, slice_of(mac.data + i, 1));
    }
    text_add_char(json, '"');
}

static void add_macs(struct text *json, const char *key, const struct link_side *side)
{
    json_open_array(json, key);
    for (size_t i = 0; i < side->mac_count; i++)
        add_mac(json, NULL, slice_of(side->macs[i], MAC_LENGTH));
    json_close_array(json);
}

void eve_add_ether(const struct eve_config *config, struct text *json, struct eve_event event)
{
    const struct packet *packet = event.sighting->packet;
    const struct flow_link *link = event.sighting->notes ? event.sighting->notes->link : NULL;
    if (packet && packet->link == LINK_ETHERNET && packet->frame_length >= ETHERNET_LENGTH) {
        size_t source_at = event.source == event.sighting->side ? MAC_LENGTH : 0;
        json_open_object(json, "ether");
        add_mac(json, "src_mac", slice_of(packet->frame + source_at, MAC_LENGTH));
        add_mac(json, "dest_mac", slice_of(packet->frame + MAC_LENGTH - source_at, MAC_LENGTH));
        if (config->version_8)
            json_number(json, "ether_type", load_be16(packet->frame + ETHER_TYPE_AT));
        json_close_object(json);
    } else if (link && link->sides[0].mac_count) {
        json_open_object(json, "ether");
        add_macs(json, "dest_macs", &link->sides[!event.source]);
        add_macs(json, "src_macs", &link->sides[event.source]);
        json_close_object(json);
    }
}

/* RFC 826, for Ethernet and IPv4. */
enum { ARP_LENGTH = 28, ARP_OPCODE_AT = 6, ARP_SENDER_AT = 8, ARP_TARGET_AT = 18 };

static void add_arp_party(struct text *json, const char *mac_key, const char *ip_key,
                          const uint8_t *party)
{
    add_mac(json, mac_key, slice_of(party, MAC_LENGTH));
    json_address(json, ip_key, address_load(party + MAC_LENGTH, 4), 4);
}

void eve_arp(const struct output *output, struct page page, const struct sighting *sighting)
{
    static const char *const opcodes[] = {"unknown", "request", "reply", "request_reverse",
                                          "reply_reverse"};
    const struct packet *packet = sighting->packet;
    struct slice arp = slice_from(slice_of(packet->frame, packet->frame_length), packet->network);
    if (arp.length < ARP_LENGTH || !slice_starts_with(arp, SLICE("\0\1\x08\0\6\4")))
        return;
    uint16_t opcode = load_be16(arp.data + ARP_OPCODE_AT);
    eve_begin(output, page, (struct eve_event){"arp", sighting, .source = sighting->side});
    json_open_object(page.text, "arp");
    json_string(page.text, "hw_type", "ethernet");
    json_string(page.text, "proto_type", "ipv4");
    json_string(page.text, "opcode", opcodes[opcode < COUNT_OF(opcodes) ? opcode : 0]);
    add_arp_party(page.text, "src_mac", "src_ip", arp.data + ARP_SENDER_AT);
    add_arp_party(page.text, "dest_mac", "dest_ip", arp.data + ARP_TARGET_AT);
    json_close_object(page.text);
    eve_end(page.text);
}

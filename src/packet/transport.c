/* What IP holds. As in Suricata, a protocol that is not decoded has no payload, nor has GRE. */
#include "layers.h"

enum { SCTP_HEADER = 12, ESP_HEADER = 8 };

static void accept_ports(struct decoding decoding, struct slice rest, size_t header)
{
    decoding.packet->source_port = load_be16(rest.data);
    decoding.packet->destination_port = load_be16(rest.data + 2);
    decoding.packet->flags |= PACKET_TRANSPORT;
    decoding_set_payload(decoding, rest, header);
}

static void tcp_decode(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_TCP);
    size_t header = rest.length < TCP_HEADER ? TCP_HEADER : (size_t)(rest.data[12] >> 4) * 4;
    if (header < TCP_HEADER || header > rest.length) {
        decoding_anomaly(decoding, header < TCP_HEADER ? COUNTER_TCP_HLEN_TOO_SMALL
                                                       : COUNTER_TCP_PKT_TOO_SMALL);
        return;
    }
    decoding.packet->tcp_flags = rest.data[13];
    accept_ports(decoding, rest, header);
    if (header > TCP_HEADER)
        options_check_tcp(decoding, slice_of(rest.data + TCP_HEADER, header - TCP_HEADER));
}

static void udp_decode(struct decoding decoding, struct slice rest)
{
    const struct packet *packet = decoding.packet;
    decoding_count(decoding, COUNTER_DECODER_UDP);
    if (rest.length < UDP_HEADER) {
        decoding_anomaly(decoding, COUNTER_UDP_HLEN_TOO_SMALL);
        return;
    }
    size_t stated = ip_stated_length(packet) ? load_be16(rest.data + 4) : rest.length;
    if (stated < UDP_HEADER || stated > rest.length + packet_missing_length(packet)) {
        decoding_anomaly(decoding,
                         stated < UDP_HEADER ? COUNTER_UDP_LEN_INVALID : COUNTER_UDP_PKT_TOO_SMALL);
        return;
    }
    accept_ports(decoding, slice_head(rest, stated), UDP_HEADER);
    if (udp_may_be_tunnel(decoding.decoder, packet->source_port, packet->destination_port,
                          packet_payload(packet)))
        tunnel_look_in_udp(decoding);
}

static void sctp_decode(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_SCTP);
    if (rest.length < SCTP_HEADER)
        decoding_anomaly(decoding, COUNTER_SCTP_PKT_TOO_SMALL);
    else
        accept_ports(decoding, rest, SCTP_HEADER);
}

static void esp_decode(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_ESP);
    if (rest.length < ESP_HEADER)
        decoding_anomaly(decoding, COUNTER_ESP_PKT_TOO_SMALL);
    else
        decoding_set_payload(decoding, rest, ESP_HEADER);
}

bool transport_decode(struct decoding decoding, struct slice rest)
{
    switch (decoding.packet->protocol) {
    case IP_TCP:
        tcp_decode(decoding, rest);
        return true;
    case IP_UDP:
        udp_decode(decoding, rest);
        return true;
    case IP_ICMP:
        icmpv4_decode(decoding, rest);
        return true;
    case IP_ICMP6:
        icmpv6_decode(decoding, rest);
        return true;
    case IP_SCTP:
        sctp_decode(decoding, rest);
        return true;
    case IP_ESP:
        esp_decode(decoding, rest);
        return true;
    case IP_GRE:
        tunnel_look_in_gre(decoding, rest);
        return true;
    case IP_L2TP:
        tunnel_look_in_l2tp(decoding, rest);
        return true;
    case IP_IN_IP:
    case IP_IPV6:
        decoding.packet->flags |= PACKET_TUNNEL;
        return true;
    default:
        return false;
    }
}

/* Captured packets that go between sensors: what a peer takes and answers, and a sensor's own. */
#include "parts.h"

struct ends {
    struct endpoint source, destination;
    bool has_ports;
};

static bool is_at(const struct endpoint *place, const struct endpoint *end, bool has_ports)
{
    return endpoint_is_at(place, end->address, end->ip_version) &&
           (!has_ports || place->port == end->port);
}

/* Anyone can claim a sensor's address, so this leaves no room to hide an attack in. */
static bool is_report_from(const struct endpoint *place, const struct packet *packet,
                           const struct ends *ends)
{
    return is_at(place, &ends->source, true) && packet->payload_length == PROBE_LENGTH &&
           probe_read(packet_payload(packet), PROBE_REPORTS, &(struct probe){0});
}

/* The sender's address is not asked for, since it may have been translated on the way. */
static bool concerns_a_peer(const struct overflow_config *config, const struct packet *packet,
                            const struct ends *ends)
{
    for (size_t i = 0; i < config->peer_count; i++) {
        const struct endpoint *peer = &config->peers[i].endpoint;
        if (is_at(peer, &ends->destination, ends->has_ports) || is_report_from(peer, packet, ends))
            return true;
    }
    return false;
}

static size_t find_sender(const struct overflow_config *config, const struct endpoint *source)
{
    size_t index = 0;
    while (index < config->sender_count && !is_at(&config->senders[index], source, false))
        index++;
    return index;
}

static enum envelope_kind receive(struct overflow *overflow, size_t sender,
                                  const struct packet *packet, const struct ends *ends,
                                  struct counters *counters)
{
    _Atomic uint64_t *received = &overflow->senders[sender].received;
    struct slice payload = packet_payload(packet);
    if (packet->flags & PACKET_TUNNEL && payload.length > VXLAN_HEADER_LENGTH &&
        payload.data[0] == VXLAN_VNI_PRESENT) {
        atomic_fetch_add_explicit(received, 1, memory_order_relaxed);
        counter_bump(counters, COUNTER_OVERFLOW_PACKETS_RECEIVED);
        counter_add(counters, COUNTER_OVERFLOW_BYTES_RECEIVED,
                    payload.length - VXLAN_HEADER_LENGTH);
        return ENVELOPE_ARRIVED;
    }
    struct probe probe;
    if (!probe_read(payload, PROBE_ASKS, &probe)) {
        counter_bump(counters, COUNTER_OVERFLOW_BAD_MESSAGES);
        return ENVELOPE_NONE;
    }
    probe.received = atomic_load_explicit(received, memory_order_relaxed);
    probe.room = atomic_load_explicit(&overflow->room, memory_order_relaxed);
    uint8_t report[PROBE_LENGTH];
    probe_write(&probe, PROBE_REPORTS, report);
    counter_add(counters, COUNTER_OVERFLOW_REPORTS_SENT,
                udp_send_to(overflow->listener, &ends->source, slice_of(report, sizeof report)));
    return ENVELOPE_SPENT;
}

enum envelope_kind arrivals_judge(struct envelope_judge *judge, const struct packet *packet,
                                  struct counters *counters)
{
    struct overflow *overflow = (struct overflow *)judge;
    const struct overflow_config *config = &overflow->config;
    if (!(packet->flags & (PACKET_TRANSPORT | PACKET_FRAGMENT)))
        return ENVELOPE_NONE;
    const struct ends ends = {
        {packet_source(packet), packet->source_port, packet->ip_version},
        {packet_destination(packet), packet->destination_port, packet->ip_version},
        packet->flags & PACKET_TRANSPORT};
    if (is_at(&config->listen, &ends.destination, ends.has_ports)) {
        size_t sender = find_sender(config, &ends.source);
        if (sender < config->sender_count)
            return ends.has_ports ? receive(overflow, sender, packet, &ends, counters)
                                  : ENVELOPE_PIECE;
        counter_add(counters, COUNTER_OVERFLOW_STRANGERS, ends.has_ports);
    }
    if (!is_report_from(&config->listen, packet, &ends) && !concerns_a_peer(config, packet, &ends))
        return ENVELOPE_NONE;
    counter_add(counters, COUNTER_OVERFLOW_OWN_PACKETS, ends.has_ports);
    return ends.has_ports ? ENVELOPE_SPENT : ENVELOPE_PIECE;
}

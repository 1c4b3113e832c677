#include "key.h"

uint8_t icmp_request_type(uint8_t type, unsigned ip_version)
{
    /* By reply. */
    static const uint8_t version4[] = {[0] = 8, [9] = 10, [14] = 13, [16] = 15, [18] = 17};
    static const uint8_t version6[] = {[129] = 128, [131] = 130, [134] = 133, [136] = 135};
    struct slice requests =
        ip_version == 4 ? slice_of(version4, sizeof version4) : slice_of(version6, sizeof version6);
    return type < requests.length && requests.data[type] ? requests.data[type] : type;
}

bool icmp_asker_is_greater(const struct packet *packet)
{
    uint8_t type = packet_icmp_type(packet);
    bool asks = icmp_request_type(type, packet->ip_version) == type;
    struct address asker = asks ? packet_source(packet) : packet_destination(packet);
    struct address other = asks ? packet_destination(packet) : packet_source(packet);
    return asker.high != other.high ? asker.high > other.high : asker.low > other.low;
}

bool icmp_undelivered(const struct packet *packet, struct packet *quoted)
{
    enum { UNREACHABLE = 3, LEAST_HEADER = 20, FRAGMENT_AT = 6, PROTOCOL_AT = 9, SOURCE_AT = 12 };
    struct slice ip = packet_payload(packet);
    if (packet->ip_version != 4 || packet_icmp_type(packet) != UNREACHABLE ||
        ip.length < LEAST_HEADER || ip.data[0] >> 4 != 4)
        return false;
    size_t header = (size_t)4 * (ip.data[0] & 15U);
    uint8_t protocol = ip.data[PROTOCOL_AT];
    if (header < LEAST_HEADER || ip.length < header + 4 ||
        (protocol != IP_TCP && protocol != IP_UDP) || load_be16(ip.data + FRAGMENT_AT) & 0x1fff ||
        address_load(ip.data + SOURCE_AT, 4).low != packet_destination(packet).low)
        return false;
    *quoted = (struct packet){.frame = ip.data,
                              .ip_version = 4,
                              .protocol = protocol,
                              .source_port = load_be16(ip.data + header),
                              .destination_port = load_be16(ip.data + header + 2)};
    return true;
}

unsigned flow_key_of(const struct packet *packet, uint64_t tenant, struct flow_key *key)
{
    if (packet->ip_version)
        return key_of(packet, tenant, key);
    *key = (struct flow_key){0};
    return 0;
}

#include "sounder/reject.h"

#include "layers.h"

enum { MAC = 6, TAG = 4, HOP_LIMIT = 64, DONT_FRAGMENT = 0x4000, PORT = 2 };
enum { ICMP_MOST_BYTES = 576 }; /* with the IP header: RFC 1812 */
enum { ICMP_UNREACHABLE = 3, ICMP_HOST_PROHIBITED = 10 };
enum { ICMP6_UNREACHABLE = 1, ICMP6_PROHIBITED = 1, ICMP6_FIRST_QUERY = 128, ICMP6_REDIRECT = 137 };

static bool has_plain_link(const struct packet *packet)
{
    if (packet->link == LINK_RAW_IP)
        return !packet->network;
    if (packet->link != LINK_ETHERNET || packet->network > REJECT_MOST_LINK_BYTES)
        return false;
    size_t at = 2 * MAC;
    for (; at + 2 < packet->network; at += TAG) {
        uint16_t type = load_be16(packet->frame + at);
        if (type != ETHER_VLAN && type != ETHER_QINQ && type != ETHER_OLD_QINQ)
            return false;
    }
    return at + 2 == packet->network;
}

static bool names_one_host(struct address address, unsigned ip_version)
{
    if (ip_version == 4)
        return address.low && address.low >> 28 != 0xe && address.low != UINT32_MAX;
    return (address.high || address.low) && address.high >> 56 != 0xff;
}

static bool may_be_icmp_error(const struct packet *packet)
{
    enum { ERROR_TYPES = 1 << 3 | 1 << 4 | 1 << 5 | 1 << 11 | 1 << 12, LAST_KNOWN_TYPE = 18 };
    if (!packet_is_icmp(packet))
        return packet->protocol == IP_ICMP || packet->protocol == IP_ICMP6;
    unsigned type = packet_icmp_type(packet);
    return packet->ip_version == 4 ? type > LAST_KNOWN_TYPE || ERROR_TYPES >> type & 1
                                   : type < ICMP6_FIRST_QUERY || type == ICMP6_REDIRECT;
}

/* RFC 1122 section 3.2.2, and RFC 4443 section 2.4. */
static bool may_be_answered(const struct packet *packet)
{
    if (packet->link == LINK_ETHERNET && (packet->frame[0] | packet->frame[MAC]) & 1)
        return false;
    if (packet->flags & PACKET_FRAGMENT && packet_fragment_place(packet).offset)
        return false;
    return names_one_host(packet_source(packet), packet->ip_version) &&
           names_one_host(packet_destination(packet), packet->ip_version) &&
           !may_be_icmp_error(packet) &&
           !(packet_is(packet, IP_TCP) && packet->tcp_flags & TCP_RST);
}

static void swap_neighbours(uint8_t *first, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = first[i];
        first[i] = first[size + i];
        first[size + i] = byte;
    }
}

static size_t address_size(const struct packet *packet)
{
    return packet->ip_version == 4 ? 4 : 16;
}

static size_t ip_header_size(const struct packet *packet)
{
    return packet->ip_version == 4 ? IPV4_HEADER : IPV6_HEADER;
}

/* Both headers end with the addresses. */
static size_t addresses_place(const struct packet *packet)
{
    return ip_header_size(packet) - 2 * address_size(packet);
}

static void store_be32(uint8_t *at, uint32_t value)
{
    store_be16(at, value >> 16);
    store_be16(at + 2, value);
}

/* A reset counts only if it has the very number that its reader expects next (RFC 5961). */
static size_t write_reset(const struct packet *packet, enum reject_side side, uint32_t withheld,
                          uint8_t *tcp)
{
    uint32_t sequence = packet_tcp_sequence(packet);
    bool acknowledges = packet->tcp_flags & TCP_ACK;
    uint32_t acknowledged = acknowledges ? packet_tcp_acknowledged(packet) : 0;
    memcpy(tcp, packet->frame + packet->transport, 2 * PORT);
    tcp[12] = TCP_HEADER / 4 << 4;
    if (side == REJECT_SENDER) {
        swap_neighbours(tcp, PORT);
        store_be32(tcp + 4, acknowledged);
        store_be32(tcp + 8, sequence + packet->payload_length + !!(packet->tcp_flags & TCP_SYN) +
                                !!(packet->tcp_flags & TCP_FIN));
    } else {
        store_be32(tcp + 4, sequence - withheld);
        store_be32(tcp + 8, acknowledged);
    }
    tcp[13] = side == REJECT_SENDER || acknowledges ? TCP_RST | TCP_ACK : TCP_RST;
    return TCP_HEADER;
}

/* A host finds its socket by the quotation, so the receiver is quoted a packet of its own. */
static size_t write_error(const struct packet *packet, enum reject_side side, uint8_t *icmp)
{
    bool ipv4 = packet->ip_version == 4;
    icmp[0] = ipv4 ? ICMP_UNREACHABLE : ICMP6_UNREACHABLE;
    icmp[1] = ipv4 ? ICMP_HOST_PROHIBITED : ICMP6_PROHIBITED;
    size_t headers = (size_t)(packet->transport - packet->network);
    size_t room = (ipv4 ? ICMP_MOST_BYTES : REJECT_MOST_IP_BYTES) - ip_header_size(packet);
    /* The receiver must not get the dropped payload by this way. */
    size_t body =
        side == REJECT_SENDER ? ip_body(packet).length : MIN_OF(ip_body(packet).length, UDP_HEADER);
    size_t quoted = MIN_OF(headers + body, room - ICMP_HEADER);
    uint8_t *quote = memcpy(icmp + ICMP_HEADER, packet->frame + packet->network, quoted);
    if (side == REJECT_RECEIVER) {
        swap_neighbours(quote + addresses_place(packet), address_size(packet));
        if ((packet_is(packet, IP_UDP) || packet_is(packet, IP_SCTP)) &&
            headers + 2 * PORT <= quoted)
            swap_neighbours(quote + headers, PORT);
    }
    return ICMP_HEADER + quoted;
}

static void write_ip_header(const struct packet *packet, uint8_t protocol, size_t body, uint8_t *ip)
{
    if (packet->ip_version == 4) {
        ip[0] = 0x45;
        store_be16(ip + 2, IPV4_HEADER + body);
        store_be16(ip + 6, DONT_FRAGMENT);
        ip[8] = HOP_LIMIT;
        ip[9] = protocol;
    } else {
        ip[0] = 0x60;
        store_be16(ip + 4, body);
        ip[6] = protocol;
        ip[7] = HOP_LIMIT;
    }
    memcpy(ip + addresses_place(packet), packet->frame + packet->network + addresses_place(packet),
           2 * address_size(packet));
}

enum reject_outcome reject_build(const struct packet *packet, enum reject_side side,
                                 uint32_t withheld, struct reject *reject)
{
    if (!packet->ip_version || packet->flags & PACKET_INNER || !has_plain_link(packet))
        return REJECT_IMPOSSIBLE;
    if (!may_be_answered(packet))
        return REJECT_BARRED;
    *reject = (struct reject){0};
    uint8_t *ip = mempcpy(reject->bytes, packet->frame, packet->network);
    uint8_t *body = ip + ip_header_size(packet);
    bool tcp = packet_is(packet, IP_TCP);
    uint8_t protocol = tcp ? IP_TCP : packet->ip_version == 4 ? IP_ICMP : IP_ICMP6;
    size_t length =
        tcp ? write_reset(packet, side, withheld, body) : write_error(packet, side, body);
    write_ip_header(packet, protocol, length, ip);
    if (side == REJECT_SENDER) {
        swap_neighbours(ip + addresses_place(packet), address_size(packet));
        if (packet->link == LINK_ETHERNET)
            swap_neighbours(reject->bytes, MAC);
    }
    uint16_t transport = (uint16_t)(body - reject->bytes);
    const struct packet made = {.frame = reject->bytes,
                                .network = packet->network,
                                .transport = transport,
                                .payload = transport,
                                .payload_length = (uint32_t)length,
                                .ip_version = packet->ip_version,
                                .protocol = protocol,
                                .flags = PACKET_TRANSPORT};
    packet_write_checksums(&made, reject->bytes);
    if (!tcp)
        icmp_write_checksum(&made, reject->bytes);
    reject->length = transport + length;
    return REJECT_BUILT;
}

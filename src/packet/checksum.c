/*
 * The Internet checksum. It comes out the same in either byte order and with words of any width
 * (RFC 1071), so sums here are of little-endian 32-bit words, folded once at the end.
 */
#include "layers.h"

typedef uint64_t lanes __attribute__((vector_size(16)));

/*
 * Adding whole lanes, and their upper halves apart, takes no mask and no carry: the sum of the
 * lower halves is what remains of the first sum without the second.
 */
static uint64_t sum_blocks(struct slice *bytes)
{
    lanes whole[2] = {{0}}, upper[2] = {{0}};
    struct slice block;
    while (cursor_take(bytes, sizeof whole, &block)) {
        lanes first, second;
        memcpy(&first, block.data, sizeof first);
        memcpy(&second, block.data + sizeof first, sizeof second);
        whole[0] += first;
        whole[1] += second;
        upper[0] += first >> 32;
        upper[1] += second >> 32;
    }
    lanes uppers = upper[0] + upper[1], sums = whole[0] + whole[1] - (uppers << 32) + uppers;
    uint64_t sum = sums[0] + sums[1];
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? sum : sum << 8;
}

static inline uint64_t sum_words(struct slice bytes)
{
    uint64_t sum = 0;
    uint32_t word;
    uint16_t half;
    while (cursor_le32(&bytes, &word))
        sum += word;
    if (cursor_le16(&bytes, &half))
        sum += half;
    return bytes.length ? sum + bytes.data[0] : sum;
}

static uint16_t fold(uint64_t sum)
{
    /* Adding a value to itself turned by half leaves the sum, with its carry, in the upper half. */
    uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
    return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

uint16_t checksum_of(struct slice bytes)
{
    return __builtin_bswap16((uint16_t)~fold(sum_words(bytes)));
}

bool packet_ip_checksum_valid(const struct packet *packet)
{
    if (packet->ip_version != 4 || !ip_stated_length(packet))
        return true;
    size_t length = (size_t)(packet->transport - packet->network);
    return fold(sum_words(slice_of(packet->frame + packet->network, length))) == UINT16_MAX;
}

static uint64_t sum_pseudo_header(const struct packet *packet, size_t length)
{
    const uint8_t *ip = packet->frame + packet->network;
    uint64_t addresses =
        packet->ip_version == 4 ? sum_words(slice_of(ip + 12, 8)) : sum_words(slice_of(ip + 8, 32));
    return addresses + __builtin_bswap32((uint32_t)length + packet->protocol);
}

static inline struct slice transport_bytes(const struct packet *packet)
{
    return slice_of(packet->frame + packet->transport,
                    (size_t)(packet->payload - packet->transport) + packet->payload_length);
}

bool packet_transport_checksum_valid(const struct packet *packet)
{
    if ((packet->flags & (PACKET_TRANSPORT | PACKET_CUT | PACKET_VERIFIED)) != PACKET_TRANSPORT ||
        packet->protocol == IP_SCTP || !ip_stated_length(packet))
        return true;
    struct slice bytes = transport_bytes(packet);
    if (packet->protocol == IP_UDP && !load_be16(bytes.data + 6))
        return true;
    uint64_t sum = packet->protocol == IP_ICMP ? 0 : sum_pseudo_header(packet, bytes.length);
    sum += sum_blocks(&bytes);
    return fold(sum + sum_words(bytes)) == UINT16_MAX;
}

bool packet_checksums_valid(const struct packet *packet)
{
    return packet_ip_checksum_valid(packet) && packet_transport_checksum_valid(packet);
}

/* Where its TCP or UDP checksum is in the frame, or 0 if it has none. */
static size_t checksum_place(const struct packet *packet)
{
    if (packet_is(packet, IP_TCP))
        return packet->transport + 16U;
    size_t place = packet->transport + 6U;
    return packet_is(packet, IP_UDP) && load_be16(packet->frame + place) ? place : 0;
}

bool packet_checksum_is_unfinished(const struct packet *packet)
{
    size_t place = checksum_place(packet);
    return place && __builtin_bswap16(load_be16(packet->frame + place)) ==
                        fold(sum_pseudo_header(packet, transport_bytes(packet).length));
}

void packet_write_checksums(const struct packet *packet, uint8_t *frame)
{
    if (packet->ip_version == 4) {
        uint8_t *ip = frame + packet->network;
        store_be16(ip + 10, 0);
        store_be16(ip + 10, checksum_of(slice_of(ip, (size_t)(ip[0] & 15) * 4)));
    }
    size_t place = checksum_place(packet);
    if (!place)
        return;
    store_be16(frame + place, 0);
    struct slice bytes = transport_bytes(packet);
    uint64_t sum = sum_pseudo_header(packet, bytes.length);
    sum += sum_blocks(&bytes);
    uint16_t checksum = __builtin_bswap16((uint16_t)~fold(sum + sum_words(bytes)));
    store_be16(frame + place, checksum || packet->protocol == IP_TCP ? checksum : UINT16_MAX);
}

void icmp_write_checksum(const struct packet *packet, uint8_t *frame)
{
    struct slice bytes = transport_bytes(packet);
    uint64_t sum = packet->protocol == IP_ICMP ? 0 : sum_pseudo_header(packet, bytes.length);
    store_be16(frame + packet->transport + 2,
               __builtin_bswap16((uint16_t)~fold(sum + sum_words(bytes))));
}

/* The way in: a straight line for the common packet, and the general decoder for the rest. */
#include "layers.h"

/* Two pads and a timestamp: the options of nearly every TCP segment that has any. */
enum { TCP_TIMESTAMP_PREFIX = 0x0101080a, TCP_TIMESTAMP_HEADER = TCP_HEADER + 12 };
enum { PLAIN_TRANSPORT = ETHERNET_HEADER + IPV4_HEADER };

/* The length of a TCP or UDP header that needs no closer look, or 0. */
static inline size_t plain_header_length(const struct decoder *decoder, const struct packet *packet,
                                         struct slice body)
{
    if (LIKELY(packet->protocol == IP_TCP && body.length >= TCP_HEADER)) {
        size_t length = (size_t)(body.data[12] >> 4) * 4;
        bool plain =
            length == TCP_HEADER || (length == TCP_TIMESTAMP_HEADER && body.length >= length &&
                                     load_be32(body.data + TCP_HEADER) == TCP_TIMESTAMP_PREFIX);
        return plain ? length : 0;
    }
    if (packet->protocol == IP_UDP && load_be16(body.data + 4) == body.length &&
        !udp_may_be_tunnel(decoder, packet->source_port, packet->destination_port,
                           slice_from(body, UDP_HEADER)))
        return UDP_HEADER;
    return 0;
}

/* Swapping the mask, not the field, lets one instruction test it in memory. */
static inline bool is_fragment(const uint8_t *ip)
{
    return load_le16(ip + 6) & __builtin_bswap16(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET);
}

static inline uint8_t checksum_status(const struct frame *frame)
{
    return frame->checksum == FRAME_CHECKSUM_VERIFIED ? PACKET_VERIFIED : 0;
}

/* Ethernet, then whole and unfragmented IPv4 without options, then TCP or UDP. */
static inline bool decode_plain(const struct decoder *decoder, const struct frame *frame,
                                struct packet *packet)
{
    if (UNLIKELY(frame->link != LINK_ETHERNET || frame->length < PLAIN_TRANSPORT + UDP_HEADER))
        return false;
    const uint8_t *ip = frame->data + ETHERNET_HEADER;
    uint32_t total = load_be16(ip + 2);
    if (UNLIKELY(load_be16(ip - 2) != ETHER_IPV4 || ip[0] != 0x45 || is_fragment(ip) ||
                 total < IPV4_HEADER + UDP_HEADER || total > frame->length - ETHERNET_HEADER))
        return false;
    uint8_t protocol = ip[9];
    struct slice body = slice_of(ip + IPV4_HEADER, total - IPV4_HEADER);
    /* Stored before the last test, which leaves fewer values to keep in registers. */
    *packet = (struct packet){
        .frame = frame->data,
        .time = frame->time,
        .frame_length = frame->length,
        .wire_length = frame->wire_length & PACKET_LENGTH_MASK,
        .network = ETHERNET_HEADER,
        .transport = PLAIN_TRANSPORT,
        .source_port = load_be16(body.data),
        .destination_port = load_be16(body.data + 2),
        .ip_version = 4,
        .protocol = protocol,
        .flags = PACKET_TRANSPORT | checksum_status(frame),
        .link = LINK_ETHERNET,
        .interface = frame->interface,
    };
    size_t header = plain_header_length(decoder, packet, body);
    if (UNLIKELY(!header))
        return false;
    packet->payload = (uint16_t)(PLAIN_TRANSPORT + header);
    packet->payload_length = (uint32_t)(body.length - header);
    if (protocol == IP_TCP)
        packet->tcp_flags = body.data[13];
    struct counters *counters = decoder->counters;
    counter_bump(counters, COUNTER_DECODER_IPV4);
    counter_bump(counters, protocol == IP_TCP ? COUNTER_DECODER_TCP : COUNTER_DECODER_UDP);
    return true;
}

/* Out of line, so that the straight line saves no registers for it. */
__attribute__((noinline)) static void decode_any(struct decoder *decoder, const struct frame *frame,
                                                 struct packet *packet)
{
    *packet = (struct packet){
        .frame = frame->data,
        .time = frame->time,
        .frame_length = frame->length,
        .wire_length = frame->wire_length & PACKET_LENGTH_MASK,
        .flags = checksum_status(frame),
        .link = (unsigned)frame->link & PACKET_LINK_MASK,
        .interface = frame->interface,
    };
    link_decode_frame((struct decoding){decoder, packet});
}

void packet_decode(struct decoder *decoder, const struct frame *frame, struct packet *packet)
{
    if (UNLIKELY(!decode_plain(decoder, frame, packet)))
        decode_any(decoder, frame, packet);
}

size_t ip_stated_length(const struct packet *packet)
{
    const uint8_t *ip = packet->frame + packet->network;
    if (packet->ip_version == 4)
        return load_be16(ip + 2);
    size_t body = load_be16(ip + 4);
    bool offloaded = !body && (ip[6] == IP_TCP || ip[6] == IP_UDP || ip[6] == 0);
    return offloaded ? 0 : IPV6_HEADER + body;
}

struct slice ip_body(const struct packet *packet)
{
    struct slice frame = slice_of(packet->frame, packet->frame_length);
    size_t stated = ip_stated_length(packet);
    return slice_from(stated ? slice_head(frame, packet->network + stated) : frame,
                      packet->transport);
}

uint32_t packet_missing_length(const struct packet *packet)
{
    if (!(packet->flags & PACKET_CUT))
        return 0;
    return (uint32_t)(packet->network + ip_stated_length(packet) - packet->frame_length);
}

struct fragment_place packet_fragment_place(const struct packet *packet)
{
    if (packet->ip_version == 4) {
        const uint8_t *ip = packet->frame + packet->network;
        uint32_t field = load_be16(ip + 6);
        return (struct fragment_place){load_be16(ip + 4), (field & IPV4_FRAGMENT_OFFSET) * 8,
                                       field & IPV4_MORE_FRAGMENTS};
    }
    const uint8_t *header = packet->frame + packet->transport - IPV6_FRAGMENT_HEADER;
    uint32_t field = load_be16(header + 2);
    return (struct fragment_place){load_be32(header + 4), field & ~7U, field & 1};
}

#include "segments.h"

#include "sounder/packet.h"

enum { MOST_LAYERS = 4, IPV6_HEADER = 40, TCP_CWR = 0x80, LEAST_GUESS = 536 };

struct layers {
    struct packet packets[MOST_LAYERS]; /* from the outside in */
    size_t count;
};

/* Where whole datagrams of a tunnel were merged, the first one's packet is not all that it holds.
 */
static bool fills(const struct packet *inner, const struct packet *outer)
{
    return outer->protocol != IP_UDP ||
           inner->payload + inner->payload_length == outer->payload + outer->payload_length;
}

/* Gives the innermost layer, if it is a whole TCP segment or UDP datagram. */
static const struct packet *find_layers(struct splitter *splitter, const struct frame *frame,
                                        struct layers *layers)
{
    struct decoder decoder = {.counters = &splitter->unread, .ports = &splitter->ports};
    struct packet *last = layers->packets;
    packet_decode(&decoder, frame, last);
    while (last < layers->packets + MOST_LAYERS - 1 &&
           packet_decode_inner(&decoder, last, last + 1) &&
           (!frame->segment_size || fills(last + 1, last)))
        last++;
    layers->count = (size_t)(last - layers->packets) + 1;
    bool usable = (packet_is(last, IP_TCP) || packet_is(last, IP_UDP)) &&
                  !((last->flags | layers->packets[0].flags) & PACKET_CUT);
    return usable ? last : NULL;
}

static void add_to_be16(uint8_t *at, size_t more)
{
    store_be16(at, load_be16(at) + more);
}

/* Makes a layer's headers fit the segment that is `number`th, and ends at `length`. */
static void mend_layer(struct packet layer, uint8_t *segment, size_t length, size_t number)
{
    uint8_t *ip = segment + layer.network;
    if (layer.ip_version == 4) {
        store_be16(ip + 2, length - layer.network);
        add_to_be16(ip + 4, number);
    } else {
        store_be16(ip + 4, length - layer.network - IPV6_HEADER);
    }
    if (packet_is(&layer, IP_UDP))
        store_be16(segment + layer.transport + 4, length - layer.transport);
    layer.frame = segment;
    layer.payload_length = (uint32_t)(length - layer.payload);
    packet_write_checksums(&layer, segment);
}

static struct slice make_segment(const struct layers *layers, size_t start, size_t size,
                                 struct arena *arena)
{
    const struct packet *inner = &layers->packets[layers->count - 1];
    struct slice data = slice_head(slice_from(packet_payload(inner), start), size);
    size_t length = inner->payload + data.length;
    uint8_t *segment = arena_take(arena, length);
    memcpy(mempcpy(segment, inner->frame, inner->payload), data.data, data.length);
    if (inner->protocol == IP_TCP) {
        uint8_t *tcp = segment + inner->transport;
        uint32_t sequence = packet_tcp_sequence(inner) + (uint32_t)start;
        store_be16(tcp + 4, sequence >> 16);
        store_be16(tcp + 6, sequence);
        if (start)
            tcp[13] &= (uint8_t)~TCP_CWR;
        if (start + size < inner->payload_length)
            tcp[13] &= (uint8_t) ~(TCP_PSH | TCP_FIN);
    }
    for (size_t i = layers->count; i--;)
        mend_layer(layers->packets[i], segment, length, start / size);
    return slice_of(segment, length);
}

/* A tunnel's own checksum was computed as if the inner one were there. */
static const uint8_t *finish_checksums(const struct layers *layers, const struct frame *frame,
                                       struct arena *arena)
{
    for (size_t i = layers->count; i--;) {
        struct packet layer = layers->packets[i];
        if (!packet_checksum_is_unfinished(&layer))
            continue;
        uint8_t *copy = arena_copy(arena, frame->data, frame->length);
        layer.frame = copy;
        packet_write_checksums(&layer, copy);
        return copy;
    }
    return frame->data;
}

static size_t segment_size(const struct frame *frame, const struct layers *layers, unsigned mtu)
{
    const struct packet *inner = &layers->packets[layers->count - 1];
    size_t headers = (size_t)(inner->payload - layers->packets[0].network);
    if (frame->segment_size)
        return frame->segment_size;
    return inner->protocol == IP_TCP && mtu >= headers + LEAST_GUESS ? mtu - headers : SIZE_MAX;
}

bool splitter_split(struct splitter *splitter, const struct frame *frame, unsigned mtu,
                    size_t *done, struct arena *arena, struct batch *batch)
{
    struct layers layers;
    const struct packet *inner = find_layers(splitter, frame, &layers);
    struct frame made = *frame;
    made.segment_size = 0;
    made.checksum = FRAME_CHECKSUM_UNKNOWN;
    if (!inner ||
        (frame->checksum == FRAME_CHECKSUM_IN_DOUBT && !packet_checksum_is_unfinished(inner))) {
        batch->frames[batch->count++] = made;
        return false;
    }
    bool in_tunnel = layers.count > 1;
    size_t size = segment_size(frame, &layers, mtu);
    if (inner->payload_length <= size) {
        made.data = finish_checksums(&layers, frame, arena);
        batch->frames[batch->count++] = made;
        return in_tunnel;
    }
    made.checksum = FRAME_CHECKSUM_VERIFIED; /* it is about to be computed */
    counter_add(splitter->counters, COUNTER_CAPTURE_MERGED, !*done);
    for (; *done < inner->payload_length; *done += size) {
        if (batch->count == BLOCK_MAX_FRAMES)
            return in_tunnel;
        struct slice segment = make_segment(&layers, *done, size, arena);
        made.data = segment.data;
        made.length = made.wire_length = (uint32_t)segment.length;
        batch->frames[batch->count++] = made;
    }
    *done = 0;
    return in_tunnel;
}

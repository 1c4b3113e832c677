/* From frames to packets with their keys, through tunnels and reassembled datagrams. */
#include "key.h"
#include "sounder/digest.h"
#include "steering.h"

enum {
    FRAMES_AHEAD = 24,     /* whose headers are on their way from memory */
    MOST_LAYERS = 8,       /* tunnels and reassembled datagrams inside one frame */
    MOST_SUBPACKETS = 128, /* inside one frame, after which no subframe is opened */
};

/* What is around a packet. */
struct nesting {
    uint8_t layers, depth; /* as in a route */
};

struct classifier {
    const struct steering *steering;
    struct worksheet *sheet;
    struct decoder decoder;
    unsigned inner_packets; /* of the present frame */
    uint16_t frame;
};

static inline uint64_t tenant_of(const struct steering *steering, const struct packet *packet,
                                 uint32_t vni)
{
    const uint16_t *vlans = packet->vlans;
    return steering->tenants ? (uint64_t)vni << TENANT_VNI | (uint64_t)vlans[1] << 16 | vlans[0]
                             : 0;
}

static void route_icmp_as_suricata(struct item *item, struct flow_key *key)
{
    struct packet quoted;
    if (icmp_undelivered(&item->packet, &quoted)) /* it stands in for a reply */
        item->marks = (uint16_t)(ITEM_QUOTES | !key_of(&quoted, key->tenant, key));
    else
        key->tenant |= (uint64_t)icmp_asker_is_greater(&item->packet) << TENANT_ASKER;
}

/* For an item whose packet is decoded. */
static inline void find_route(const struct classifier *classifier, struct item *item,
                              struct route *route, struct nesting nesting)
{
    const struct steering *steering = classifier->steering;
    const struct packet *packet = &item->packet;
    item->frame = classifier->frame;
    item->marks = 0;
    route->vni = classifier->decoder.vni;
    route->layers = nesting.layers;
    route->depth = nesting.depth;
    route->hash = route->shard = 0;
    if (UNLIKELY(!packet->ip_version))
        return;
    uint64_t tenant = tenant_of(steering, packet, route->vni);
    if (nesting.depth && steering->tracks_depth)
        tenant |= (uint64_t)nesting.depth << TENANT_DEPTH;
    item->marks = (uint16_t)key_of(packet, tenant, &route->key);
    if (UNLIKELY(steering->as_suricata) && packet_is_icmp(packet))
        route_icmp_as_suricata(item, &route->key);
    route->hash = flow_hash(&steering->store, &route->key);
    if (steering->shard_count > 1)
        route->shard = (uint8_t)(shard_of(&route->key) & (steering->shard_count - 1));
}

static void open_layers(struct classifier *classifier, struct packet outer, struct nesting nesting);

/* What a tunnel carries, or a fragment completes, is a packet of the same frame. */
static void add_inner(struct classifier *classifier, struct packet packet, struct nesting nesting)
{
    _Static_assert(COUNTER_TOO_MANY_LAYERS <= UINT8_MAX, "a packet holds it in a byte");
    if (nesting.layers == MOST_LAYERS && packet.flags & PACKET_TUNNEL)
        packet.anomaly = COUNTER_TOO_MANY_LAYERS;
    struct packet_list *list = &classifier->sheet->packets;
    packet_list_reserve(list, list->count + 1);
    list->items[list->count].packet = packet;
    find_route(classifier, &list->items[list->count], &list->routes[list->count], nesting);
    list->count++;
    classifier->inner_packets++;
    if (packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL))
        open_layers(classifier, packet, nesting);
}

static void open_aggregate(struct classifier *classifier, struct packet aggregate,
                           struct nesting nesting)
{
    uint32_t vni = classifier->decoder.vni;
    struct packet inner;
    while (packet_take_subframe(&classifier->decoder, &aggregate, &inner)) {
        classifier->decoder.vni = vni;
        if (inner.ip_version && classifier->inner_packets >= MOST_SUBPACKETS)
            counter_bump(classifier->decoder.counters, COUNTER_IEEE80211_TOO_MANY_SUBFRAMES);
        else if (inner.ip_version)
            add_inner(classifier, inner, nesting);
    }
}

static void open_layers(struct classifier *classifier, struct packet outer, struct nesting nesting)
{
    struct nesting deeper = {nesting.layers + 1, (uint8_t)(nesting.depth + !!outer.ip_version)};
    struct packet inner;
    if (nesting.layers == MOST_LAYERS)
        counter_bump(classifier->decoder.counters, COUNTER_TOO_MANY_LAYERS);
    else if (packet_is_aggregate(&outer))
        open_aggregate(classifier, outer, deeper);
    else if (outer.flags & PACKET_FRAGMENT)
        classifier->sheet->has_fragments = true; /* they need the frames before them */
    else if (packet_decode_inner(&classifier->decoder, &outer, &inner))
        add_inner(classifier, inner, deeper);
}

/* Gives what packet_decode and find_route would, and leaves the frame untouched. */
static inline bool take_digest(const struct classifier *classifier, const struct frame *frame,
                               const struct digest *digest, struct item *item, struct route *route)
{
    enum { NETWORK = 14, TRANSPORT = 34, TCP_HEADER = 20, UDP_HEADER = 8 };
    const bool tcp = digest->flags & DIGEST_TCP;
    const unsigned side = !!(digest->flags & DIGEST_SIDE);
    /* A faulty device must not steer memory accesses. */
    if (!(digest->flags & DIGEST_PLAIN) ||
        digest->payload < TRANSPORT + (tcp ? TCP_HEADER : UDP_HEADER) ||
        (uint32_t)digest->payload + digest->payload_length > frame->length)
        return false;
    item->packet = (struct packet){
        .frame = frame->data,
        .time = frame->time,
        .frame_length = frame->length,
        .wire_length = frame->wire_length & PACKET_LENGTH_MASK,
        .link = LINK_ETHERNET,
        .payload_length = digest->payload_length,
        .network = NETWORK,
        .transport = TRANSPORT,
        .payload = digest->payload,
        .source_port = digest->ports[0],
        .destination_port = digest->ports[1],
        .ip_version = 4,
        .protocol = tcp ? IP_TCP : IP_UDP,
        .tcp_flags = digest->tcp_flags,
        .flags =
            PACKET_TRANSPORT | (frame->checksum == FRAME_CHECKSUM_VERIFIED ? PACKET_VERIFIED : 0),
        .interface = frame->interface,
    };
    item->frame = classifier->frame;
    item->marks = (uint16_t)side;
    *route = (struct route){
        .key = {.addresses = {{.low = digest->addresses[side]}, {.low = digest->addresses[!side]}},
                .ports = {digest->ports[side], digest->ports[!side]},
                .protocol = item->packet.protocol,
                .ip_version = 4},
        .hash = digest->hash};
    if (classifier->steering->shard_count > 1)
        route->shard = (uint8_t)(shard_of(&route->key) & (classifier->steering->shard_count - 1));
    struct counters *counters = classifier->decoder.counters;
    counter_bump(counters, COUNTER_DECODER_IPV4);
    counter_bump(counters, tcp ? COUNTER_DECODER_TCP : COUNTER_DECODER_UDP);
    counter_bump(counters, COUNTER_OFFLOAD_DECODED);
    return true;
}

/* Inlined once with digests and once without. */
__attribute__((always_inline)) static inline void
classify(struct steering *steering, struct item_batch *batch, const struct capture_block *block,
         const struct digest *digests, struct counters *counters)
{
    struct worksheet *sheet = sheet_of(batch);
    struct packet_list *list = &sheet->packets;
    struct classifier classifier = {
        steering, sheet, .decoder = {.counters = counters, .ports = &steering->tunnel_ports}};
    const struct frame *frames = block->frames;
    size_t count = block->count;
    uint64_t bytes = 0, latest = 0;
    INVARIANT(count <= UINT16_MAX);
    packet_list_reserve(list, count);
    for (size_t i = 0; i < count; i++) {
        if (i + FRAMES_AHEAD < count) {
            __builtin_prefetch(digests ? (const void *)&digests[i + FRAMES_AHEAD]
                                       : frames[i + FRAMES_AHEAD].data + 12);
            if (digests)
                __builtin_prefetch(digests[i + FRAMES_AHEAD].header);
            __builtin_prefetch(digests ? (const void *)&frames[i + FRAMES_AHEAD]
                                       : frames[i + FRAMES_AHEAD].data + 56);
            /* Another core read the line last, and has to give it up. */
            __builtin_prefetch(&list->items[list->count + FRAMES_AHEAD], 1);
        }
        struct item *item = &list->items[list->count];
        classifier.frame = (uint16_t)i;
        classifier.decoder.vni = 0;
        struct route *route = &list->routes[list->count++];
        if (!digests || !take_digest(&classifier, &frames[i], &digests[i], item, route)) {
            packet_decode(&classifier.decoder, &frames[i], &item->packet);
            find_route(&classifier, item, route, (struct nesting){0});
        }
        bytes += frames[i].length;
        latest = MAX_OF(latest, frames[i].time);
        if (UNLIKELY(item->packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL))) {
            classifier.inner_packets = 0;
            open_layers(&classifier, item->packet, (struct nesting){0});
            packet_list_reserve(list, list->count + count - i);
        }
    }
    sheet->frames = count;
    sheet->latest = latest;
    counter_add(counters, COUNTER_FRAMES, count);
    counter_add(counters, COUNTER_FRAME_BYTES, bytes);
    if (steering->shard_count > 1)
        flow_store_look_ahead(&steering->store);
}

void steering_classify(struct steering *steering, struct item_batch *batch,
                       const struct capture_block *block, struct counters *counters)
{
    classify(steering, batch, block, NULL, counters);
}

void steering_classify_digested(struct steering *steering, struct item_batch *batch,
                                const struct digests *digests, struct counters *counters)
{
    classify(steering, batch, digests->block, digests->by_frame, counters);
}

/* How many packets were found inside the frame of the list's last one, up to the cap. */
static unsigned count_inner_packets(const struct packet_list *list)
{
    const struct item *last = &list->items[list->count - 1];
    unsigned count = 0;
    while (count < MOST_SUBPACKETS && count + 1 < list->count &&
           (last - count - 1)->frame == last->frame)
        count++;
    return count;
}

static uint64_t ambiguous_fragments(const struct counters *counters)
{
    return counter_value(counters, COUNTER_DEFRAG_IGNORED) +
           counter_value(counters, COUNTER_IPV4_FRAG_OVERLAP) +
           counter_value(counters, COUNTER_IPV6_FRAG_OVERLAP);
}

void classify_fragment(struct steering *steering, struct worksheet *sheet, uint64_t now,
                       struct counters *counters)
{
    const struct packet_list *list = &sheet->packets;
    struct item *item = &list->items[list->count - 1];
    const struct route *route = &list->routes[list->count - 1];
    item->fragment_fault = FRAGMENT_AMBIGUOUS;
    if (route->layers == MOST_LAYERS)
        return;
    struct classifier classifier = {
        steering,
        sheet,
        {.counters = counters, .ports = &steering->tunnel_ports, .vni = route->vni},
        count_inner_packets(list),
        item->frame};
    struct packet whole;
    uint64_t ambiguous = ambiguous_fragments(counters);
    uint64_t given_up = counter_value(counters, COUNTER_DEFRAG_MEMCAP);
    void *datagram = defrag_add(steering->sequencer.defrag, &classifier.decoder, &item->packet,
                                tenant_of(steering, &item->packet, route->vni), now, &whole);
    if (given_up != counter_value(counters, COUNTER_DEFRAG_MEMCAP))
        item->fragment_fault = FRAGMENT_MEMCAP;
    else if (ambiguous == ambiguous_fragments(counters))
        item->fragment_fault = FRAGMENT_FINE;
    if (!datagram)
        return;
    *ARRAY_PUSH(&sheet->datagrams) = datagram;
    counter_add(counters, COUNTER_CAPTURE_TUNNEL_REASSEMBLED, !!(whole.flags & PACKET_TUNNEL));
    add_inner(&classifier, whole, (struct nesting){route->layers + 1, route->depth});
}

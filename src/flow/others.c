/*
 * Under --shard, the packets of other sensors. They stay in a batch until its flows' ends are among
 * them, so the clock, the numbers of frames and packets, and the fragments are those of one run.
 * Only then are they taken out. They get no flow and no worker.
 */
#include "sounder/shard_glance.h"
#include "steering.h"

_Static_assert((int)GLANCE_VXLAN == UDP_VXLAN && (int)GLANCE_GENEVE == UDP_GENEVE &&
                   (int)GLANCE_GTP == UDP_GTP &&
                   GLANCE_PORT_TUNNELS == (UINT8_MAX & ~(UDP_TEREDO | UDP_ESP)),
               "a glance reads the decoder's table of ports");

bool steering_keep_to_shard(struct steering *steering, const struct settings *settings, bool live,
                            struct error *error)
{
    steering->live = live;
    return sensor_shard_read(settings, live, &steering->own_shard, error);
}

static uint32_t fold(struct address address)
{
    uint32_t high = shard_fold((uint32_t)(address.high >> 32), (uint32_t)address.high);
    return shard_fold(shard_fold(high, (uint32_t)(address.low >> 32)), (uint32_t)address.low);
}

/* By its key, which for an ICMP error may be that of the flow that it quotes. */
static uint32_t hash_of(const struct item *item, const struct route *route)
{
    const struct address *ends = route->key.addresses;
    return item->packet.ip_version ? shard_hash(fold(ends[0]), fold(ends[1])) : 0;
}

static bool read_frame(const void *frame, __u32 at, __u8 *bytes, __u32 count)
{
    const struct packet *packet = frame;
    if (at + count > packet->frame_length)
        return false;
    memcpy(bytes, packet->frame + at, count);
    return true;
}

/* Whether the kernel has surely dealt the frame, and by which hash. */
static bool was_dealt(const struct steering *steering, const struct packet *packet, uint32_t *hash)
{
    struct glance glance = {.frame = packet, .tunnels = steering->tunnel_ports.tunnels};
    bool sure = (packet->link == LINK_ETHERNET || packet->link == LINK_RAW_IP) &&
                glance_at_frame(&glance, read_frame,
                                packet->link == LINK_ETHERNET ? ETH_P_TEB : GLANCE_BARE_IP,
                                steering->own_shard.by_frame);
    *hash = glance.hash;
    return sure;
}

static bool carries_next(const struct packet_list *list, size_t at)
{
    return list->items[at].packet.flags & PACKET_TUNNEL && at + 1 < list->count &&
           list->items[at + 1].frame == list->items[at].frame &&
           list->routes[at + 1].layers > list->routes[at].layers;
}

static bool is_own(const struct steering *steering, const struct packet_list *list, size_t at)
{
    const struct sensor_shard *own = &steering->own_shard;
    while (own->by_frame && carries_next(list, at))
        at++;
    return hash_of(&list->items[at], &list->routes[at]) % own->count == own->index;
}

void others_set_aside(const struct steering *steering, struct worksheet *sheet)
{
    const struct sensor_shard *own = &steering->own_shard;
    struct packet_list *list = &sheet->packets;
    bool dealt = false;
    uint32_t hash = 0;
    sheet->has_others = true;
    sheet->places_by_clock = steering->live;
    for (size_t at = 0; at < list->count; at++) {
        if (sheet->has_plan && list->routes[at].from_sensor)
            continue; /* its shard has handed it over */
        if (steering->live && !list->routes[at].layers)
            dealt = was_dealt(steering, &list->items[at].packet, &hash);
        if (dealt ? hash % own->count != own->index : !is_own(steering, list, at))
            list->routes[at].shard = (uint8_t)steering->shard_count;
    }
}

static struct item_place place_of_notice(const struct notice *notice, uint64_t moment)
{
    uint32_t due = (uint32_t)notice->rank;
    /* Then it is the packet that ends the flow, and they are of the same shard. */
    if (due == VISIT_NEVER.due)
        return place_of_packet(moment);
    return (struct item_place){moment, due, notice->ticket >> PLACE_BITS};
}

void others_remove(struct worksheet *sheet)
{
    struct packet_list *list = &sheet->packets;
    struct batch_places *places = &sheet->places;
    const struct notice *notice = sheet->notices.items;
    uint64_t clock = sheet->clock;
    size_t position = 0, kept = 0;
    places->of_items.count = 0;
    for (const struct item *item = list->items; item < list->items + list->count; item++) {
        clock = MAX_OF(clock, item->packet.time);
        uint64_t moment =
            sheet->places_by_clock ? clock / 1000 : sheet->first_packet + position + 1;
        struct item_place place = place_of_packet(moment);
        if (item->marks & ITEM_NO_PACKET)
            place = place_of_notice(notice++, moment);
        else if (list->routes[position++].shard == sheet->shards)
            continue;
        *ARRAY_PUSH(&places->of_items) = place;
        list->items[kept++] = *item;
    }
    places->others = (uint32_t)(list->count - kept);
    places->clock = MAX_OF(clock, sheet->latest);
    places->packets = sheet->first_packet + position;
    list->count = kept;
    sheet->finished.places = places;
}

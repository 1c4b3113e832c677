/*
 * Under overflow: takes the packets that sensors send each other out of a batch. What arrived in
 * one then stands in its place, as if that frame had been captured here.
 */
#include "../packet/layers.h"
#include "steering.h"

enum { VLAN_TAG = 4 };

/* Past the last packet that lies within the one at `at`, or that it completes. */
static size_t end_of_contents(const struct packet_list *list, size_t at)
{
    size_t end = at + 1;
    while (end < list->count && list->items[end].frame == list->items[at].frame &&
           list->routes[end].layers > list->routes[at].layers)
        end++;
    return end;
}

static uint16_t shifted(uint16_t offset, size_t shift)
{
    return (uint16_t)(offset - MIN_OF(offset, shift));
}

static void trim_padding(struct packet *packet)
{
    size_t stated = packet->ip_version ? ip_stated_length(packet) : 0;
    struct slice trailer =
        slice_from(slice_of(packet->frame, packet->frame_length), packet->network + stated);
    size_t padding_at = slice_find_byte(trailer, OVERFLOW_PADDING);
    if (stated && padding_at != SLICE_NOT_FOUND)
        packet->frame_length -= (uint32_t)(trailer.length - padding_at);
}

static void unwrap(struct packet_list *list, size_t at, size_t end)
{
    const struct packet *envelope = &list->items[at].packet;
    size_t shift = (size_t)envelope->payload + VXLAN_HEADER_LENGTH;
    for (size_t inner = at + 1; inner < end; inner++) {
        struct packet *packet = &list->items[inner].packet;
        if (list->routes[inner].depth == 1)
            packet->flags &= (uint8_t)~PACKET_INNER;
        if (packet->frame != envelope->frame)
            continue;
        packet->frame += shift;
        packet->frame_length -= (uint32_t)shift;
        packet->link = LINK_ETHERNET;
        packet->network = shifted(packet->network, shift);
        packet->transport = shifted(packet->transport, shift);
        packet->payload = shifted(packet->payload, shift);
        if (inner == at + 1)
            trim_padding(packet);
        packet->wire_length = list->items[at + 1].packet.frame_length & PACKET_LENGTH_MASK;
        /* Where it has no tags of its own, it took on those of the link between the sensors. */
        for (unsigned tag = 0; tag < COUNT_OF(packet->vlans); tag++)
            if (packet->network < ETHERNET_HEADER + (tag + 1) * VLAN_TAG)
                packet->vlans[tag] = 0;
    }
}

static enum envelope_kind kind_of(struct envelope_judge *judge, const struct packet *packet,
                                  struct counters *counters)
{
    return packet->ip_version && packet->protocol == IP_UDP ? judge->judge(judge, packet, counters)
                                                            : ENVELOPE_NONE;
}

void steering_open_envelopes(struct item_batch *batch, struct envelope_judge *judge,
                             struct counters *counters)
{
    struct packet_list *list = &sheet_of(batch)->packets;
    size_t kept = 0, from_sensor_until = 0;
    bool follows_piece = false; /* which completes it, and is the last that was kept */
    for (size_t at = 0; at < list->count; at++) {
        enum envelope_kind kind = kind_of(judge, &list->items[at].packet, counters);
        kept -= follows_piece && kind != ENVELOPE_NONE;
        follows_piece = kind == ENVELOPE_PIECE && end_of_contents(list, at) > at + 1;
        if (kind == ENVELOPE_SPENT) {
            at = end_of_contents(list, at) - 1;
        } else if (kind == ENVELOPE_ARRIVED) {
            size_t end = end_of_contents(list, at);
            from_sensor_until = MAX_OF(from_sensor_until, end);
            if (!list->routes[at].depth)
                unwrap(list, at, end);
        } else if (kind == ENVELOPE_NONE || follows_piece) {
            /* By its VNI, overflow is known also from a sensor that the settings do not name. */
            if ((list->routes[at].vni & ~(uint32_t)OVERFLOW_TENANT_MASK) == OVERFLOW_VNI)
                from_sensor_until = MAX_OF(from_sensor_until, end_of_contents(list, at));
            list->routes[at].from_sensor = at < from_sensor_until;
            if (kept != at) {
                list->items[kept] = list->items[at];
                list->routes[kept] = list->routes[at];
            }
            kept++;
        }
    }
    list->count = kept;
}

struct overflow_plan *item_batch_overflow_plan(struct item_batch *batch)
{
    sheet_of(batch)->has_plan = true;
    return &sheet_of(batch)->plan;
}

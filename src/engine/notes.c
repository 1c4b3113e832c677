#include "notes.h"

#include "sounder/flow_id.h"

static void add_mac(struct link_side *side, const uint8_t *mac)
{
    for (size_t i = 0; i < side->mac_count; i++)
        if (memcmp(side->macs[i], mac, MAC_LENGTH) == 0)
            return;
    if (side->mac_count < MOST_MACS)
        memcpy(side->macs[side->mac_count++], mac, MAC_LENGTH);
}

void notes_add_packet(struct worker *worker, struct flow_commit *flow,
                      const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    if (!flow->link) {
        flow->link = pool_zeroed(&worker->pool, sizeof *flow->link);
        if (!flow->link) {
            counter_bump(&worker->counters, COUNTER_DETECT_MEMCAP);
            return;
        }
        memcpy(flow->link->vlans, packet->vlans, sizeof packet->vlans);
    }
    struct link_side *sender = &flow->link->sides[sighting->side];
    uint8_t ttl = packet->frame[packet->network + (packet->ip_version == 4 ? 8 : 7)];
    if (!sender->has_sent && packet_is_icmp(packet))
        memcpy(sender->icmp, packet->frame + packet->transport, sizeof sender->icmp);
    sender->least_ttl = sender->has_sent ? MIN_OF(sender->least_ttl, ttl) : ttl;
    sender->most_ttl = MAX_OF(sender->most_ttl, ttl);
    sender->has_sent = true;
    if (packet->link == LINK_ETHERNET) {
        add_mac(&flow->link->sides[!sighting->side], packet->frame);
        add_mac(sender, packet->frame + MAC_LENGTH);
    }
}

const struct sighting *notes_attach(const struct batch *batch, const struct flow_commit *flow,
                                    const struct sighting *sighting, struct noted_sighting *room)
{
    if (!flow)
        return sighting;
    room->notes = (struct flow_notes){flow->memory.variables,
                                      detector_ruleset(batch->detector),
                                      flow->link,
                                      flow->memory.passed,
                                      flow->memory.dropped,
                                      bytes_slice(&flow->memory.captures),
                                      NULL};
    room->sighting = *sighting;
    room->sighting.notes = &room->notes;
    return &room->sighting;
}

static unsigned objections_without_flow(const struct item *item)
{
    const struct packet *packet = &item->packet;
    if (packet->flags & PACKET_FRAGMENT && packet->ip_version)
        return item->fragment_fault == FRAGMENT_FINE     ? 0
               : item->fragment_fault == FRAGMENT_MEMCAP ? OBJECTION_BIT(OBJECTION_DEFRAG_MEMCAP)
                                                         : OBJECTION_BIT(OBJECTION_DEFRAG_ERROR);
    bool lacks_room = packet->flags & PACKET_TRANSPORT && !(item->marks & ITEM_QUOTES);
    return lacks_room ? OBJECTION_BIT(OBJECTION_FLOW_MEMCAP) : 0;
}

struct packet_note notes_of_item(struct worker *worker, const struct item *item)
{
    const struct flow *flow = item->flow;
    struct packet_note note = {.frame_number = worker->batch->steered->first_frame + item->frame,
                               .objections = tracker_take_objections(worker->tracker)};
    if (!flow) {
        note.objections |= objections_without_flow(item);
        return note;
    }
    note.flow_id = flow_id_from(&flow->key, flow->track.totals.start);
    if (item->marks & ITEM_NO_PACKET && item->ends)
        note.marks |= NOTE_FLOW_END | (item->end_reason == FLOW_END_EVICTED ? NOTE_EVICTED : 0);
    if ((item->marks & ITEM_SIDE) != flow->track.client_side)
        note.marks |= NOTE_TO_CLIENT;
    if (tracker_is_past_depth(worker->tracker))
        note.marks |= NOTE_PAST_DEPTH;
    return note;
}

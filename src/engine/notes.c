#include "notes.h"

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
    room->notes = (struct flow_notes){
        flow->memory.variables, detector_ruleset(batch->detector),  flow->link, flow->memory.passed,
        flow->memory.dropped,   bytes_slice(&flow->memory.captures)};
    room->sighting = *sighting;
    room->sighting.notes = &room->notes;
    return &room->sighting;
}

/* From frames to packets with their keys, through tunnels and fragments. */
#include "key.h"
#include "steering.h"

static inline uint64_t tenant_of(const struct steering *steering, const struct staged *staged)
{
    const uint16_t *vlans = staged->packet.vlans;
    return steering->tenants ? (uint64_t)staged->vni << 32 | (uint64_t)vlans[1] << 16 | vlans[0]
                             : 0;
}

static inline void find_key(struct steering *steering, struct staged *staged)
{
    staged->vni = steering->decoder.vni;
    staged->hash = staged->guess = 0;
    if (LIKELY(staged->packet.ip_version)) {
        staged->side = key_of(&staged->packet, tenant_of(steering, staged), &staged->key);
        staged->hash = flow_table_hash(&steering->table, &staged->key);
    }
}

static void steer_subframes(struct steering *steering, struct staged aggregate, unsigned layers)
{
    struct staged inner;
    while (packet_take_subframe(&steering->decoder, &aggregate.packet, &inner.packet)) {
        if (!inner.packet.ip_version)
            continue;
        if (steering->inner_packets >= MOST_SUBPACKETS) {
            counter_bump(steering->counters, COUNTER_IEEE80211_TOO_MANY_SUBFRAMES);
            continue;
        }
        steering->inner_packets++;
        steering->decoder.vni = aggregate.vni;
        find_key(steering, &inner);
        steer_packet(steering, &inner);
        classify_inner_layers(steering, inner, layers);
    }
}

void classify_inner_layers(struct steering *steering, struct staged outer, unsigned layers)
{
    steering->decoder.vni = outer.vni;
    for (; outer.packet.flags & (PACKET_FRAGMENT | PACKET_TUNNEL); layers++) {
        if (layers == MOST_LAYERS) {
            counter_bump(steering->counters, COUNTER_TOO_MANY_LAYERS);
            return;
        }
        if (packet_is_aggregate(&outer.packet)) {
            steer_subframes(steering, outer, layers + 1);
            return;
        }
        struct staged inner;
        if (outer.packet.flags & PACKET_FRAGMENT) {
            void *datagram = defrag_add(steering->defrag, &steering->decoder, &outer.packet,
                                        tenant_of(steering, &outer), steering->time, &inner.packet);
            if (!datagram)
                return;
            *ARRAY_PUSH(&steering->batch->datagrams) = datagram;
            counter_add(steering->counters, COUNTER_CAPTURE_TUNNEL_REASSEMBLED,
                        !!(inner.packet.flags & PACKET_TUNNEL));
        } else if (!packet_decode_inner(&steering->decoder, &outer.packet, &inner.packet)) {
            return;
        }
        find_key(steering, &inner);
        steer_packet(steering, &inner);
        steering->inner_packets++;
        outer = inner;
    }
}

void classify_frames(struct steering *steering)
{
    const struct flow_table *table = &steering->table;
    const struct frame *frames = steering->frames;
    size_t left = (size_t)(steering->frames_end - frames), count = MIN_OF(left, STAGE);
    uint64_t bytes = 0;
    uint32_t fresh = table->used; /* where a new flow is likely to go */
    for (size_t i = 0; i < count; i++) {
        struct staged *staged = &steering->staged[i];
        if (i + FRAMES_AHEAD < left) {
            __builtin_prefetch(frames[i + FRAMES_AHEAD].data + 12);
            __builtin_prefetch(frames[i + FRAMES_AHEAD].data + 56);
        }
        steering->decoder.vni = 0;
        packet_decode(&steering->decoder, &frames[i], &staged->packet);
        find_key(steering, staged);
        __builtin_prefetch(&table->slots[staged->hash & table->mask]);
        bytes += frames[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t guess = flow_table_guess(table, steering->staged[i].hash);
        steering->staged[i].guess = guess;
        __builtin_prefetch(&table->flows[guess ? guess : fresh], 1);
        fresh += !guess;
    }
    counter_add(steering->counters, COUNTER_FRAMES, count);
    counter_add(steering->counters, COUNTER_FRAME_BYTES, bytes);
    steering->frames += count;
    steering->staged_next = 0;
    steering->staged_count = count;
}

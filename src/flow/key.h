/* The flow key of a packet, inline for the loop in classify.c. */
#pragma once

#include "sounder/flow.h"

/* The type of the ICMP request that this type is or answers. */
uint8_t icmp_request_type(uint8_t type, unsigned ip_version);

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "key_of packs a key's fields in one word");

/* Where the parts of a key's `tenant` begin, above the two VLANs. */
enum { TENANT_VNI = 32, TENANT_DEPTH = 56, TENANT_ASKER = 63 };

/* Whether the sender of the request that this ICMP packet is or answers has the greater address. */
bool icmp_asker_is_greater(const struct packet *packet);

/*
 * If the packet tells the sender of a TCP or UDP packet over IPv4 that this could not be delivered,
 * gives that one's addresses and ports.
 */
bool icmp_undelivered(const struct packet *packet, struct packet *quoted);

/* Without a branch on the side, which no predictor can guess. */
static inline unsigned key_of(const struct packet *packet, uint64_t tenant, struct flow_key *key)
{
    struct address source = packet_source(packet), destination = packet_destination(packet);
    uint64_t from = packet->source_port, to = packet->destination_port;
    if (UNLIKELY(packet_is_icmp(packet)))
        from = to = icmp_request_type(packet_icmp_type(packet), packet->ip_version);
    unsigned side =
        (destination.low < source.low) | ((destination.low == source.low) & (to < from));
    if (UNLIKELY(source.high != destination.high))
        side = destination.high < source.high;
    /* Swapped in registers: the hash would wait for stores whose place depends on the side. */
    uint64_t swap = -(uint64_t)side;
    uint64_t high = (source.high ^ destination.high) & swap,
             low = (source.low ^ destination.low) & swap;
    key->addresses[0] = (struct address){source.high ^ high, source.low ^ low};
    key->addresses[1] = (struct address){destination.high ^ high, destination.low ^ low};
    /* One store, so that the hash's load of these fields does not stall. */
    uint64_t rest = from << 16 * side | to << 16 * !side | (uint64_t)packet->protocol << 32 |
                    (uint64_t)packet->ip_version << 40;
    memcpy((uint8_t *)key + offsetof(struct flow_key, ports), &rest, sizeof rest);
    key->tenant = tenant;
    return side;
}

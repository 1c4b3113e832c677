/* IP addresses, the two ends of a flow, and the address and port sets of rule headers. */
#pragma once

#include "sounder/text.h"

/* In host order, so that ranges compare. IPv4 is the low 32 bits; the version travels beside it. */
struct address {
    uint64_t high, low;
};

static inline bool address_equal(struct address a, struct address b)
{
    return a.high == b.high && a.low == b.low;
}

static inline bool address_less(struct address a, struct address b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

static inline struct address address_load(const uint8_t *at, unsigned ip_version)
{
    return ip_version == 4 ? (struct address){0, load_be32(at)}
                           : (struct address){load_be64(at), load_be64(at + 8)};
}

bool address_parse(struct slice text, struct address *address, uint8_t *ip_version);
/* IPv6 is written in full, as Suricata writes it. */
void text_add_address(struct text *text, struct address address, unsigned ip_version);

enum direction { TO_SERVER, TO_CLIENT };
enum { DIRECTIONS_TO_SERVER = 1 << TO_SERVER, DIRECTIONS_TO_CLIENT = 1 << TO_CLIENT };
enum { DIRECTIONS_BOTH = DIRECTIONS_TO_SERVER | DIRECTIONS_TO_CLIENT };

static inline enum direction direction_opposite(enum direction direction)
{
    return direction == TO_SERVER ? TO_CLIENT : TO_SERVER;
}

/* The same for both directions: end 0 is the lesser. A "side" is an index into it. */
struct flow_key {
    struct address addresses[2];
    uint16_t ports[2]; /* for ICMP, the type of the request in both */
    uint8_t protocol, ip_version;
    uint16_t unused; /* zero, so that keys compare as bytes */
    uint64_t tenant; /* what else tells flows apart, if the settings say so: see flow/key.h */
};

/* Ranges are inclusive, sorted and apart. A NULL set means any. */
struct address_range {
    struct address first, last;
};

struct address_set {
    const struct address_range *ranges[2]; /* IPv4, then IPv6 */
    uint32_t counts[2];
    bool negated; /* written with a negation somewhere */
};

struct port_range {
    uint16_t first, last;
};

struct port_set {
    const struct port_range *ranges;
    uint32_t count;
};

static inline bool address_set_has(const struct address_set *set, struct address address,
                                   unsigned ip_version)
{
    if (!set)
        return true;
    const struct address_range *ranges = set->ranges[ip_version == 6];
    uint32_t count = set->counts[ip_version == 6], low = 0, high = count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (address_less(ranges[middle].last, address))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && !address_less(address, ranges[low].first);
}

static inline bool port_set_has(const struct port_set *set, uint16_t port)
{
    if (!set)
        return true;
    for (uint32_t i = 0; i < set->count && set->ranges[i].first <= port; i++)
        if (port <= set->ranges[i].last)
            return true;
    return false;
}

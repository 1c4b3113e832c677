/*
 * Most rules that a prefilter names are for other ports, lengths or networks. A rule's screen says
 * so in 16 bytes, where the rule itself would take several cache misses. It never turns away a rule
 * that applies.
 */
#pragma once

#include "sounder/arena.h"
#include "sounder/rule.h"

enum { COMMON_SETS = 4 };

struct screen {
    uint32_t source_ports, destination_ports; /* by screen_port_bit */
    uint16_t least_payload, most_payload;
    uint8_t facts;
    uint8_t sets; /* the common ones that must hold the source, and then the destination */
};

struct screens {
    const struct screen *by_rule;
    const struct address_set *common[COMMON_SETS]; /* those that the most rules name */
};

void screens_build(struct screens *screens, struct arena *arena, struct rule *const rules[],
                   size_t count);

/* What screens ask of a sighting. Its addresses are looked up only when one asks. */
struct screening {
    const struct sighting *sighting;
    uint32_t source_port, destination_port;
    uint16_t least_payload, most_payload;
    uint8_t sets_tried, sets_failed;
};

static inline uint32_t screen_port_bit(uint32_t port)
{
    return 1U << (port * 0x9e3779b1U >> 27);
}

static inline struct screening screening_of(const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    const uint16_t *ports = sighting->key->ports;
    bool has_ip = sighting->key->ip_version;
    uint16_t length = packet ? (uint16_t)MIN_OF(packet->payload_length, UINT16_MAX) : 0;
    return (struct screening){
        .sighting = sighting,
        .source_port = has_ip ? screen_port_bit(ports[sighting->side]) : UINT32_MAX,
        .destination_port = has_ip ? screen_port_bit(ports[!sighting->side]) : UINT32_MAX,
        .least_payload = length,
        .most_payload = packet ? length : UINT16_MAX,
        .sets_tried = has_ip ? 0 : UINT8_MAX,
    };
}

void screening_try_sets(struct screening *screening, const struct screens *screens, unsigned sets);

static inline bool screen_passes(const struct screens *screens, uint32_t rule,
                                 struct screening *screening)
{
    const struct screen *screen = &screens->by_rule[rule];
    if (!(screen->source_ports & screening->source_port) ||
        !(screen->destination_ports & screening->destination_port) ||
        screen->least_payload > screening->most_payload ||
        screen->most_payload < screening->least_payload ||
        screen->facts & ~screening->sighting->facts)
        return false;
    if (screen->sets & ~screening->sets_tried)
        screening_try_sets(screening, screens, screen->sets & ~(unsigned)screening->sets_tried);
    return !(screen->sets & screening->sets_failed);
}

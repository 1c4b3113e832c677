/*
 * The conditions of a rule's header, one by one. The engine stops at the first that fails, and
 * `explain` tries them all.
 */
#pragma once

#include "sounder/rule.h"

static inline bool carries_ports(unsigned protocol)
{
    return protocol == IP_TCP || protocol == IP_UDP || protocol == IP_SCTP;
}

/* A fragment has none, and nor has a packet whose transport header is broken. */
static inline bool sighting_has_ports(const struct sighting *sighting)
{
    return carries_ports(sighting->key->protocol) &&
           (!sighting->packet || sighting->packet->flags & PACKET_TRANSPORT);
}

static inline bool rule_fits_direction(const struct rule *rule, const struct sighting *sighting)
{
    unsigned directions = sighting->facts & FACT_FLOW ? 1U << sighting->direction : DIRECTIONS_BOTH;
    return (rule->directions & directions) == directions;
}

static inline bool rule_fits_flow_state(const struct rule *rule, const struct sighting *sighting)
{
    return !(rule->facts & ~sighting->facts);
}

static inline bool rule_fits_app(const struct rule *rule, enum app app)
{
    return rule->apps & APP_BIT(app) &&
           (!rule->services || rule->services & APP_BIT(app) || app <= APP_FAILED ||
            rule->flags & RULE_ANY_SERVICE_BY_PORT);
}

/* A frame without IP fits only a rule that names no address. The conditions below need IP. */
static inline bool rule_fits_transport(const struct rule *rule, const struct flow_key *key)
{
    if (UNLIKELY(!key->ip_version))
        return !rule->source && !rule->destination;
    return (rule->protocol == ANY_PROTOCOL || rule->protocol == key->protocol ||
            (rule->protocol == IP_ICMP && key->protocol == IP_ICMP6)) &&
           (!rule->ip_version || rule->ip_version == key->ip_version);
}

/* `source` is the side of the key that stands for the rule's source. */
static inline bool rule_fits_ports(const struct rule *rule, const struct sighting *sighting,
                                   unsigned source)
{
    const uint16_t *ports = sighting->key->ports;
    if (!rule->source_ports && !rule->destination_ports)
        return true;
    return sighting_has_ports(sighting) &&
           (rule->services & APP_BIT(sighting->app) ||
            (port_set_has(rule->destination_ports, ports[!source]) &&
             port_set_has(rule->source_ports, ports[source])));
}

static inline bool rule_fits_addresses(const struct rule *rule, const struct flow_key *key,
                                       unsigned source)
{
    return address_set_has(rule->source, key->addresses[source], key->ip_version) &&
           address_set_has(rule->destination, key->addresses[!source], key->ip_version);
}

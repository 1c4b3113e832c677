/* Readers of tunnel headers. None counts anything, as each header is read twice. */
#pragma once

#include "layers.h"

struct tunnel {
    uint32_t type; /* of what it holds; ETHER_NOTHING if this is no tunnel, or cannot be opened */
    struct slice inside;
    enum counter counter; /* of its kind, or of what is wrong with it */
    uint32_t vni;
    bool has_vni;
    uint8_t link_lead; /* bytes before `inside` that count as its link header: ERSPAN's */
    uint16_t vlan;     /* that an ERSPAN header names, or 0 */
};

static inline struct tunnel no_tunnel(enum counter why)
{
    return (struct tunnel){.counter = why};
}

static inline struct tunnel tunnel_of(enum counter kind, uint32_t type, struct slice inside)
{
    return (struct tunnel){.type = type, .inside = inside, .counter = kind};
}

struct tunnel tunnel_read_udp(const struct tunnel_ports *ports, const struct packet *packet);
struct tunnel tunnel_read_gre(struct slice rest);
/* What is odd about a GRE header that can be opened all the same. */
enum counter tunnel_remark_on_gre(struct slice rest, const struct packet *outer);
/* `missing` is what the capture lacks at the end of `rest`. */
struct tunnel l2tp_read_in_udp(struct slice rest, size_t missing);
struct tunnel l2tp_read_in_ip(struct slice rest, size_t missing);

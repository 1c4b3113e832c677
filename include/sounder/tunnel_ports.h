/* The UDP ports on which each tunnel is looked for, from the `decoder` settings. Immutable. */
#pragma once

#include "sounder/settings.h"

enum udp_tunnel {
    UDP_TEREDO = 1 << 0, /* on every port, unless the settings say otherwise */
    UDP_VXLAN = 1 << 1,
    UDP_GENEVE = 1 << 2,
    UDP_GTP = 1 << 3,
    UDP_TZSP = 1 << 4,
    UDP_CAPWAP = 1 << 5,
    UDP_L2TP = 1 << 6,
    UDP_ESP = 1 << 7, /* only counted */
};

struct tunnel_ports {
    uint8_t tunnels[UINT16_MAX + 1]; /* enum udp_tunnel, by port */
    bool erspan_vlans;               /* the VLAN in an ERSPAN header counts as the outermost tag */
};

/* `ports` starts zeroed. */
bool tunnel_ports_read(struct tunnel_ports *ports, const struct settings *settings,
                       struct error *error);

/* A tunnel's port may be at either end. */
static inline unsigned tunnel_ports_find(const struct tunnel_ports *ports, uint16_t source,
                                         uint16_t destination)
{
    return ports->tunnels[source] | ports->tunnels[destination];
}

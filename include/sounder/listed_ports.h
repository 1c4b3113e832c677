/* Ports that a protocol's probe takes for its usual one, as `detection-ports` lists them. */
#pragma once

#include "sounder/address.h"
#include "sounder/settings.h"

enum { MOST_LISTED_PORTS = 15 };

struct listed_ports {
    struct port_range ranges[MOST_LISTED_PORTS];
    uint32_t count;
};

/* `node` may be NULL. What cannot be taken is named in a warning. */
void listed_ports_add(struct listed_ports *ports, const struct setting *node,
                      const struct setting *root, const char *protocol, uint16_t usual_port);

static inline bool listed_ports_have(const struct listed_ports *ports, uint16_t port)
{
    for (uint32_t i = 0; i < ports->count; i++)
        if (port >= ports->ranges[i].first && port <= ports->ranges[i].last)
            return true;
    return false;
}

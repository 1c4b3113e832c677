/* `detection-ports`: the ports that the settings add to a protocol's usual one. */
#include "sounder/listed_ports.h"

#include <stdio.h>

enum { MOST_VARIABLES = 16 }; /* in one list, since they can name each other */

struct listing {
    struct listed_ports *ports;
    const struct setting *variables;
    const char *protocol;
    uint16_t usual_port;
    unsigned variables_read;
};

static bool add_range(const struct listing *listing, struct slice text)
{
    bool is_range = slice_find_byte(text, ':') != SLICE_NOT_FOUND;
    uint64_t first = 0, last = UINT16_MAX;
    if (!slice_to_number(slice_split(&text, ':'), 10, &first) ||
        (text.length && !slice_to_number(text, 10, &last)))
        return false;
    last = is_range ? last : first;
    struct listed_ports *ports = listing->ports;
    if ((first == listing->usual_port && last == first) ||
        (last == first && last <= UINT16_MAX && listed_ports_have(ports, (uint16_t)last)))
        return true;
    if (!first || first > last || last > UINT16_MAX || ports->count == MOST_LISTED_PORTS)
        return false;
    ports->ranges[ports->count++] = (struct port_range){(uint16_t)first, (uint16_t)last};
    return true;
}

static void add_node(struct listing *listing, const struct setting *node);

static bool add_variable(struct listing *listing, struct slice name)
{
    char key[64];
    snprintf(key, sizeof key, "%.*s", SLICE_FORMAT(name));
    const struct setting *node = setting_find(listing->variables, key);
    if (!node || listing->variables_read == MOST_VARIABLES)
        return false;
    listing->variables_read++;
    add_node(listing, node);
    return true;
}

/* Suricata has `dp` and `sp` below the key, each with one text or a list. All count alike here. */
static void add_node(struct listing *listing, const struct setting *node)
{
    for (const struct setting *inner = setting_first(node); inner; inner = setting_next(inner))
        add_node(listing, inner);
    for (struct slice rest = slice_of_string(setting_text(node) ? setting_text(node) : "");
         rest.length;) {
        struct slice item = slice_trim(slice_split(&rest, ','));
        item = slice_from(item, slice_starts_with(item, SLICE("[")));
        item = slice_trim(slice_split(&item, ']'));
        if (slice_starts_with(item, SLICE("$")) ? !add_variable(listing, slice_from(item, 1))
                                                : !add_range(listing, item))
            log_warning("app-layer.protocols.%s: ignoring \"%.*s\" of detection-ports, which takes "
                        "up to %d ports or ranges",
                        listing->protocol, SLICE_FORMAT(item), MOST_LISTED_PORTS);
    }
}

void listed_ports_add(struct listed_ports *ports, const struct setting *node,
                      const struct setting *root, const char *protocol, uint16_t usual_port)
{
    struct listing listing = {ports, setting_find(root, "vars.port-groups"), protocol, usual_port,
                              0};
    add_node(&listing, node);
}

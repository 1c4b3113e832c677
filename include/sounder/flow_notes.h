/* What commit knows of a flow, for its events. */
#pragma once

#include "sounder/state.h"

enum { MAC_LENGTH = 6, MOST_MACS = 10 };

/* What a flow's packets showed below the transport. Kept only if an output needs it. */
struct flow_link {
    struct link_side { /* by the key's side */
        uint8_t macs[MOST_MACS][MAC_LENGTH];
        uint8_t mac_count;
        uint8_t least_ttl, most_ttl;
        uint8_t icmp[2]; /* the type and code of its first packet */
        bool has_sent;
    } sides[2];
    uint16_t vlans[2]; /* of the first packet */
};

struct flow_notes {
    struct flow_variables variables;
    const struct ruleset *ruleset; /* has their names */
    const struct flow_link *link;  /* may be NULL */
    bool passed, dropped;
    struct slice captures;   /* see captures.h */
    const uint8_t *policies; /* inline, from the merge: see struct flow_fate; else NULL */
};

struct flow_variable {
    struct slice name;
    uint32_t value;
    bool is_integer;
};

/* The flow's variables that are set, in turn. False past the last. */
bool flow_notes_variable(const struct flow_notes *notes, size_t index,
                         struct flow_variable *variable);

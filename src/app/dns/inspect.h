/* Turns a DNS message into buffers and anomalies, for each protocol that carries one. */
#pragma once

#include "wire.h"

struct dns_dialect {
    enum buffer names[DNS_SECTIONS], response_name, wire;
    enum counter malformed, z_flag, invalid_opcode, name_too_long, infinite_loop, too_many_labels;
    /* Any host may ask or answer, so the header tells which it does. Only the names are inspected.
     */
    bool multicast;
};

extern const struct dns_dialect dns_unicast;

/* Adds to a message that has begun. False if the header or a question is malformed. */
bool dns_add_message(struct proto_context *context, const struct dns_dialect *dialect,
                     struct slice wire);

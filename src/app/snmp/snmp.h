#pragma once

#include "numbers/snmp.h"
#include "sounder/ber.h"
#include "wire/codes.h"

enum { SNMP_TRAP_V1 = 4, SNMP_GET_BULK = 5 };

/* What a message lacks has NULL data. */
struct snmp_message {
    unsigned version, pdu_type;
    bool encrypted;
    struct slice community, user;
    struct slice enterprise, agent; /* of a trap of version 1 */
    int64_t trap_type, error;
    struct slice bindings;
};

bool snmp_read(struct slice wire, struct snmp_message *message);
void snmp_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);

extern const struct code_names snmp_pdu_types, snmp_trap_types;

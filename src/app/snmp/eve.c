#include "snmp.h"

static const char *const pdu_types[] = {"get_request",    "get_next_request", "response",
                                        "set_request",    "trap_v1",          "get_bulk_request",
                                        "inform_request", "trap_v2",          "report"};
static const char *const trap_types[] = {
    "coldStart",       "warmStart",         "linkDown", "linkUp", "authenticationFailure",
    "egpNeighborLoss", "enterpriseSpecific"};
static const char *const errors[] = {NULL,       "TooBig",   "NoSuchName",
                                     "BadValue", "ReadOnly", "GenErr"};

const struct code_names snmp_pdu_types = {pdu_types, COUNT_OF(pdu_types), 0};
const struct code_names snmp_trap_types = {trap_types, COUNT_OF(trap_types), 0};

static void describe_identifier(struct text *json, const char *key, struct slice identifier)
{
    json_raw(json, key, SLICE("\""));
    size_t start = json->length;
    uint64_t arc = 0;
    for (uint8_t byte; cursor_u8(&identifier, &byte);) {
        arc = arc << 7 | (byte & 0x7fU);
        if (byte & BER_MORE)
            continue;
        if (json->length == start) { /* the first two arcs share a number */
            uint64_t top = MIN_OF(arc / 40, 2);
            text_add_number(json, top);
            arc -= 40 * top;
        }
        text_add_char(json, '.');
        text_add_number(json, arc);
        arc = 0;
    }
    text_add_char(json, '"');
}

static bool next_variable(struct slice *bindings, struct slice *name)
{
    struct slice binding;
    return ber_take(bindings, BER_SEQUENCE, &binding) && ber_take(&binding, BER_IDENTIFIER, name);
}

static void describe_pdu(struct text *json, struct snmp_message *read)
{
    json_string(json, "pdu_type", pdu_types[read->pdu_type]);
    if (read->pdu_type == SNMP_TRAP_V1) {
        json_code(json, "trap_type", snmp_trap_types, read->trap_type, "TrapType");
        describe_identifier(json, "trap_oid", read->enterprise);
        json_ipv4(json, "trap_address", read->agent);
    } else if (read->error && read->pdu_type != SNMP_GET_BULK) {
        json_code(json, "error", CODE_NAMES(errors), read->error, "ErrorStatus");
    }
    struct slice name;
    if (!next_variable(&read->bindings, &name))
        return;
    json_open_array(json, "vars");
    do
        describe_identifier(json, NULL, name);
    while (next_variable(&read->bindings, &name));
    json_close_array(json);
}

void snmp_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    const struct field *wire = message_find(message, BUFFER_SNMP_WIRE);
    struct snmp_message read;
    if (!wire || !snmp_read(wire->value, &read))
        return;
    json_open_object(json, "snmp");
    json_number(json, "version", read.version);
    if (read.encrypted)
        json_string(json, "pdu_type", "encrypted");
    else
        describe_pdu(json, &read);
    if (read.community.data)
        json_bytes(json, "community", read.community);
    if (read.user.data)
        json_bytes(json, "usm", read.user);
    json_close_object(json);
}

#include "snmp.h"

NUMBER_PARSER(parse_version, BUFFER_SNMP_VERSION, UINT32_MAX, NULL)

static bool parse_pdu_type(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_SNMP_PDU_TYPE, value, snmp_pdu_types, UINT32_MAX);
}

static bool parse_trap_type(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_SNMP_TRAP_TYPE, value, snmp_trap_types, UINT8_MAX);
}

static const struct keyword keywords[] = {
    {"snmp.pdu_type", NULL, "The type of the PDU, as a number or a name such as set_request",
     VALUE_REQUIRED, parse_pdu_type},
    {"snmp.trap_type", NULL,
     "The type of a trap of version 1, as a number or a name such as linkdown", VALUE_REQUIRED,
     parse_trap_type},
    {"snmp.version", NULL, "The version: 1, 2 for 2c, or 3", VALUE_REQUIRED, parse_version},
};

const struct keyword_family keywords_snmp = {
    .title = "SNMP", .keywords = keywords, .count = COUNT_OF(keywords)};

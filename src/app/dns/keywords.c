#include "dns/codes.h"
#include "numbers/dns.h"
#include "sounder/verify.h"

/* A comparison of numbers, or one of `codes` by name. */
static bool add_code_check(struct rule_builder *builder, struct slice value,
                           const struct named_number *codes, enum buffer buffer,
                           bool (*holds)(const void *data, struct slice value))
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    if (!value_named_number(builder, value, codes, UINT16_MAX, comparison))
        return false;
    builder_add_check(builder, buffer, holds, comparison);
    return true;
}

static bool opcode_holds(const void *data, struct slice flags)
{
    return comparison_holds(data, dns_opcode((uint16_t)load_be64(flags.data)));
}

static bool response_code_holds(const void *data, struct slice flags)
{
    return comparison_holds(data, dns_response_code((uint16_t)load_be64(flags.data)));
}

static bool parse_opcode(struct rule_builder *builder, struct slice value)
{
    return add_code_check(builder, value, NULL, BUFFER_DNS_FLAGS, opcode_holds);
}

static bool parse_response_code(struct rule_builder *builder, struct slice value)
{
    return add_code_check(builder, value, dns_response_codes, BUFFER_DNS_FLAGS,
                          response_code_holds);
}

static bool parse_type(struct rule_builder *builder, struct slice value)
{
    return add_code_check(builder, value, dns_types, BUFFER_DNS_TYPE, number_holds);
}

static const struct keyword keywords[] = {
    {"dns.opcode", NULL, "Compares the header's opcode", VALUE_REQUIRED, parse_opcode},
    {"dns.rcode", NULL, "Compares the header's response code, by number or by name", VALUE_REQUIRED,
     parse_response_code},
    {"dns.rrtype", NULL,
     "Compares the type of a request's question or of a response's answer, by number or by name",
     VALUE_REQUIRED, parse_type},
};

const struct keyword_family keywords_dns = {
    .title = "DNS", .keywords = keywords, .count = COUNT_OF(keywords)};

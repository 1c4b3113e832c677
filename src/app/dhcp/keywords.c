#include "dhcp.h"

static bool parse_lease(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_DHCP_LEASE_TIME, value, NO_CODE_NAMES, INT64_MAX);
}

static bool parse_rebinding(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_DHCP_REBINDING_TIME, value, NO_CODE_NAMES, INT64_MAX);
}

static bool parse_renewal(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_DHCP_RENEWAL_TIME, value, NO_CODE_NAMES, INT64_MAX);
}

static const struct keyword keywords[] = {
    {"dhcp.leasetime", NULL, "The seconds for which an address is leased", VALUE_REQUIRED,
     parse_lease},
    {"dhcp.rebinding_time", NULL, "The seconds until the client asks any server to extend a lease",
     VALUE_REQUIRED, parse_rebinding},
    {"dhcp.renewal_time", NULL, "The seconds until the client asks its server to extend a lease",
     VALUE_REQUIRED, parse_renewal},
};

const struct keyword_family keywords_dhcp = {
    .title = "DHCP", .keywords = keywords, .count = COUNT_OF(keywords)};

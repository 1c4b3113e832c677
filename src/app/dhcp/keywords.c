#include "dhcp.h"

NUMBER_PARSER(parse_lease, BUFFER_DHCP_LEASE_TIME, INT64_MAX, NULL)
NUMBER_PARSER(parse_rebinding, BUFFER_DHCP_REBINDING_TIME, INT64_MAX, NULL)
NUMBER_PARSER(parse_renewal, BUFFER_DHCP_RENEWAL_TIME, INT64_MAX, NULL)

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

#pragma once

#include "numbers/dhcp.h"
#include "wire/codes.h"

enum { DHCP_REQUEST = 1, DHCP_REPLY = 2, DHCP_HEADER_SIZE = 236 };
enum { DHCP_LOG_EXTENDED };

/* Those that rules or logs show. */
enum dhcp_option {
    DHCP_TYPE,
    DHCP_CLIENT_ID,
    DHCP_HOST_NAME,
    DHCP_REQUESTED_ADDRESS,
    DHCP_PARAMETERS,
    DHCP_LEASE_TIME,
    DHCP_RENEWAL_TIME,
    DHCP_REBINDING_TIME,
    DHCP_SUBNET_MASK,
    DHCP_ROUTERS,
    DHCP_NAME_SERVERS,
    DHCP_VENDOR_CLASS,
    DHCP_OVERLOAD,
    DHCP_OPTION_COUNT
};

struct dhcp_options {
    struct slice values[DHCP_OPTION_COUNT]; /* the first of each; empty if there is none */
    bool malformed, truncated;
};

/* `wire` has at least a header. */
void dhcp_read_options(struct slice wire, struct dhcp_options *options);
void dhcp_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);

/*
 * A request and its responses, paired by their message ID. A request is inspected at once. Its
 * responses are held until the last, because rules count and index them.
 */
#pragma once

#include "operation.h"

enum { LDAP_MAX_TRANSACTIONS }; /* in the protocol's own settings */

struct ldap_transactions {
    struct ldap_transaction *oldest;
    uint64_t begun;
    uint32_t open;
};

/* `wire` is the message from which `operation` was read. */
void ldap_add_request(struct ldap_transactions *all, struct proto_context *context,
                      const struct ldap_operation *operation, struct slice wire);
/* True if it is the consent to a StartTLS request. */
bool ldap_add_response(struct ldap_transactions *all, struct proto_context *context,
                       const struct ldap_operation *operation, struct slice wire);
/* Inspects and logs those that still wait. */
void ldap_end_transactions(struct ldap_transactions *all, struct proto_context *context);
void ldap_free_transactions(struct ldap_transactions *all, struct pool *pool);

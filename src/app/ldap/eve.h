#pragma once

#include "operation.h"

void ldap_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
/* Writes the member "filter", from a search's filter with its header. */
void ldap_describe_filter(struct text *json, struct slice filter);

/* The EVE `dns` object: version 2 as in Suricata 7, version 3 as in Suricata 8. */
#pragma once

#include "sounder/proto.h"

void dns_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
void dns_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log);

/* Its places in proto_config.own. */
enum { DNS_LOG_VERSION };

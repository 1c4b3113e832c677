/* The options of DNS's entry in EVE. */
#pragma once

#include "sounder/proto.h"

enum { DNS_PORT = 53 };

/* Places in proto_config.own. Zeros log everything. */
enum { DNS_LOG_VERSION, DNS_LOG_NO_REQUESTS, DNS_LOG_NO_RESPONSES, DNS_LOG_FORMATS, DNS_LOG_TYPES };
enum { DNS_FORMAT_DETAILED = 1 << 0, DNS_FORMAT_GROUPED = 1 << 1, DNS_FORMATS_ALL = 3 };

extern const struct setting_row dns_log_settings[];

bool dns_configure_log(struct proto_config *config, const struct setting *node,
                       struct error *error);
unsigned dns_log_version(const struct proto_config *config);
bool dns_logs_sender(const struct proto_config *config);
bool dns_logs_type(const struct proto_config *config, uint16_t type);

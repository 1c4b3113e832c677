/* The EVE `dns` object: version 2 as in Suricata 7, version 3 as in Suricata 8. */
#pragma once

#include "wire.h"

void dns_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
void dns_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log);

/* The member "dns" in version 3, with all its parts. */
void dns_write_version_3(struct text *json, struct slice wire, enum direction direction,
                         uint64_t transaction);

/* Parts that mDNS shares. A name that was cut also gets the member KEY_truncated. */
void dns_write_name(struct text *json, const char *key, const struct dns_message *dns,
                    struct slice written);
bool dns_shows_type(uint16_t type);
/* Writes a record's value and takes it out of the data. Only TXT may have more after that. */
void dns_write_value(struct text *json, const char *key, const struct dns_message *dns,
                     struct dns_record *record);

/* Places in proto_config.own. Zeros log everything. */
enum { DNS_LOG_VERSION, DNS_LOG_NO_REQUESTS, DNS_LOG_NO_RESPONSES, DNS_LOG_FORMATS, DNS_LOG_TYPES };
enum { DNS_FORMAT_DETAILED = 1 << 0, DNS_FORMAT_GROUPED = 1 << 1, DNS_FORMATS_ALL = 3 };

extern const struct setting_row dns_log_settings[];

bool dns_configure_log(struct proto_config *config, const struct setting *node,
                       struct error *error);
unsigned dns_log_version(const struct proto_config *config);
bool dns_logs_sender(const struct proto_config *config);
bool dns_logs_type(const struct proto_config *config, uint16_t type);

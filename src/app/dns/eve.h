/* The EVE `dns` object: version 2 as in Suricata 7, version 3 as in Suricata 8. */
#pragma once

#include "config.h"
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

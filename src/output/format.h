/* Pieces of text that several outputs write. None calls printf or strftime for each event. */
#pragma once

#include "sounder/json_payload.h"
#include "sounder/rule.h"

/* The local dates of recent minutes. Start it zeroed. */
struct calendar {
    struct calendar_minute {
        uint64_t end; /* seconds since 1970; 0 if unused */
        char iso[sizeof "2000-01-02T03:04:"], american[sizeof "01/02/2000-03:04:"];
        char zone[sizeof "+0000"];
    } minutes[16];
};

void json_time(struct text *json, const char *key, struct calendar *calendar, uint64_t time);
/* 01/02/2000-03:04:05.000006 */
void text_add_log_time(struct text *text, struct calendar *calendar, uint64_t time);
/* 01/02/2000 -- 03:04:05 */
void text_add_stats_time(struct text *text, struct calendar *calendar, uint64_t time);
void json_address(struct text *json, const char *key, struct address address, unsigned ip_version);
void text_add_protocol(struct text *text, uint8_t protocol);
void json_protocol(struct text *json, uint8_t protocol);

static inline bool protocol_has_ports(uint8_t protocol)
{
    return protocol == IP_TCP || protocol == IP_UDP || protocol == IP_SCTP;
}

static inline unsigned client_side_of(const struct sighting *sighting)
{
    return sighting->direction == TO_SERVER ? sighting->side : !sighting->side;
}

/* The link's number in capture files. */
uint16_t link_number(enum link_type link);
/* 0 without a flow. */
uint64_t flow_id_of(const struct sighting *sighting);
/* Version 1 of https://github.com/corelight/community-id-spec. */
void json_community_id(struct text *json, const struct sighting *sighting, uint16_t seed,
                       bool version_8);

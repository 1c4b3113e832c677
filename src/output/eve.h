/* EVE: one JSON object a line, with the names and types of Suricata 7. */
#pragma once

#include "output.h"

struct xff_config {
    bool enabled, overwrite;
    bool forward; /* the client is the header's first address, not its last */
};

struct eve_config {
    struct proto_config protocols; /* with this output's own options */
    bool community_id;
    uint16_t community_seed;
    char sensor_name[256];
    struct xff_config xff;
    bool decoder_anomalies, stream_anomalies, parser_anomalies;
    struct eve_alert_config {
        bool payload, payload_printable, payload_length, packet;
        bool app_layer, flow, rule_metadata, rule_text, references;
        struct xff_config xff;
    } alert;
};

struct eve_event {
    const char *type;
    const struct sighting *sighting;
    unsigned source; /* a side of the key */
    uint64_t flow_id;
    const struct xff_config *xff; /* may be NULL */
};

bool eve_configure(struct output *output, const struct setting *node, struct error *error);

/* Opens the event's object, and writes the members that all events have. */
void eve_begin(const struct output *output, struct page page, struct eve_event event);
void eve_end(struct text *json);
/* Writes the member "xff", if the mode is extra-data and the message has the header. */
void eve_add_xff(struct text *json, const struct xff_config *xff, const struct message *message);
void eve_add_app(struct text *json, enum app app);
void eve_add_totals(struct page page, const struct flow_totals *totals);
/* The protocol's own member, such as "http". */
void eve_describe(const struct output *output, struct text *json, const struct message *message);

void eve_alert(const struct output *output, struct page page, const struct match *match);
void eve_tagged(const struct output *output, struct page page, const struct sighting *sighting,
                uint64_t flow_id);
void eve_message(const struct output *output, struct page page, const struct sighting *sighting);
void eve_anomaly(const struct output *output, struct page page, const struct sighting *sighting);
void eve_flow(const struct output *output, struct page page, const struct sighting *sighting,
              const struct flow_record *record);
void eve_stats(struct page page, uint64_t time, const struct counters *counters, uint64_t uptime);

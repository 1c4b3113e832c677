/* EVE: one JSON object a line, with the names and types of Suricata 7 or 8. */
#pragma once

#include "sounder/file.h"
#include "sounder/flow_notes.h"
#include "stats.h"

struct xff_config {
    bool enabled, overwrite;
    bool forward; /* the client is the header's first address, not its last */
};

struct eve_config {
    struct proto_config protocols; /* with this output's own options */
    bool community_id;
    uint16_t community_seed;
    char sensor_name[256], prefix[256];
    bool version_8, metadata, ethernet, pcap_file;
    bool names_tunnels; /* pkt_src tells their kinds, as in both versions of Suricata */
    bool flows, netflows, arp;
    struct xff_config xff;
    bool decoder_anomalies, stream_anomalies, parser_anomalies, anomaly_packets;
    struct eve_alert_config {
        bool payload, payload_printable, payload_length, packet, verdict;
        bool app_layer, flow, rule_metadata, rule_text, references;
        struct xff_config xff;
    } alert;
    struct eve_drop_config {
        bool enabled, alerts, all_packets, verdict;
    } drop;
    struct stats_config stats;
    struct tunnel_ports tunnel_ports;
};

struct eve_event {
    const char *type;
    const struct sighting *sighting;
    unsigned source; /* a side of the key */
    uint64_t flow_id;
    const struct xff_config *xff; /* may be NULL */
    bool of_whole_flow;
};

bool eve_configure(struct output *output, const struct setting *node, struct error *error);
/* For the events that `file-store` writes beside its files. */
bool eve_configure_records(struct output *output, const struct setting *node, struct error *error);
/* `enabled` is what the node inherits, and becomes its own. */
bool eve_read_xff_header(const struct setting *node, bool *enabled, struct proto_config *config,
                         struct error *error);

/* Opens an event's object. */
void eve_open(const struct eve_config *config, struct page page, uint64_t time);
/* The same, and writes the members that all events have. */
void eve_begin(const struct output *output, struct page page, struct eve_event event);
void eve_end(struct text *json);
/* Writes the member "xff", if the mode is extra-data and the message has the header. */
void eve_add_xff(struct text *json, const struct xff_config *xff, const struct message *message);
void eve_add_app(struct text *json, enum app app);
/* The flow's protocol, and how it came to that. */
void eve_add_apps(struct text *json, const struct sighting *sighting);
void eve_add_packet(struct text *json, const struct packet *packet, size_t limit);
void eve_add_totals(struct page page, const struct flow_totals *totals);
/* The protocol's own member, such as "http". */
void eve_describe(const struct output *output, struct text *json, const struct message *message);

void eve_alert(const struct output *output, struct page page, const struct match *match);
void eve_tagged(const struct output *output, struct page page, const struct sighting *sighting,
                uint64_t flow_id);
void eve_message(const struct output *output, struct page page, const struct sighting *sighting);
void eve_file(const struct output *output, struct page page, const struct sighting *sighting,
              const struct file_storage *storage);
void eve_anomaly(const struct output *output, struct page page, const struct sighting *sighting);
void eve_flow(const struct output *output, struct page page, const struct sighting *sighting,
              const struct flow_record *record);

/* The member "alert". */
void eve_add_rule(const struct output *output, struct text *json, const struct match *match);

/* eve_drop.c */
void eve_drop(const struct output *output, struct page page, const struct sighting *sighting,
              uint64_t flow_id, const struct decision *decision);
void eve_add_verdict(struct text *json, const struct sighting *sighting,
                     const struct decision *decision);

/* eve_link.c */
/* Where a packet came from, as pkt_src has it. */
const char *eve_packet_source(const struct eve_config *config, const struct packet *packet);
/* The outermost packet around an inner one. */
void eve_add_tunnel(const struct eve_config *config, struct text *json,
                    const struct sighting *sighting);
void eve_add_ether(const struct eve_config *config, struct text *json, struct eve_event event);
void eve_arp(const struct output *output, struct page page, const struct sighting *sighting);

/*
 * Events and outputs. Workers format their events into lists, in parallel. Then one thread at a
 * time merges a batch's lists in capture order, applies the state that spans flows, and writes.
 */
#pragma once

#include "sounder/packet_run.h"
#include "sounder/pool.h"
#include "sounder/proto.h"
#include "sounder/ruleset.h"

struct outputs;
struct event_list; /* one thread at a time */

/* What became of a match. */
enum match_fate {
    FATE_ALERTED,
    FATE_SILENT, /* the rule is not one that alerts */
    FATE_HOST_BIT,
    FATE_KNOWN_VALUE, /* an option on a dataset that rules change did not hold */
    FATE_PASSED,
    FATE_SUPPRESSED,
    FATE_FILTERED,
    FATE_THRESHOLD,
    FATE_OVERFLOW,
};

struct judgement {
    enum match_fate fate;
    const struct host_bit *bit; /* FATE_HOST_BIT: the test that failed */
    const struct rule *pass;    /* FATE_PASSED */
    bool acts;                  /* inline, also if its alert is held back */
    uint8_t action;             /* the rule's, or a rate filter's */
};

/* Watches a run of one thread. Each match is shown when it is made, and again in the same order. */
struct outputs_observer {
    void (*matched)(struct outputs_observer *observer, const struct rule *rule);
    void (*judged)(struct outputs_observer *observer, const struct rule *rule,
                   const struct judgement *judgement);
};

struct outputs_options {
    const struct settings *settings;
    const struct proto_config *proto_config;
    const char *log_folder;
    bool print_alerts;             /* readable ones, on standard output */
    bool discard;                  /* format everything and write nothing: see outputs_digest */
    bool live;                     /* never wait for an output: lose events, and count them */
    bool prompt;                   /* hold no events back for larger writes, as when live */
    const char *const *interfaces; /* by packet.interface, when live */
    struct outputs_observer *observer;
    const char *passed_file; /* inline: a capture for the frames that pass; or NULL */
};

/* What the outputs ask of the earlier stages. */
struct outputs_needs {
    struct buffer_needs buffers;
    app_set logged;
    bool files, flows, tags;
    bool forbids_shedding; /* inline, unless the policy for overload passes */
    bool notes;            /* a struct packet_note for each item */
    bool stores_files, stores_all_files, stores_chains;
    bool anomalies;          /* and ARP packets */
    bool links;              /* a struct flow_link that has seen every packet of its flow */
    unsigned stats_interval; /* seconds between calls of outputs_stats; 0 if no output wants it */
};

/* Whose files the parsers hand on, given those that rules may ask for. */
static inline struct storage_needs outputs_storage(const struct outputs_needs *needs,
                                                   struct storage_needs of_rules)
{
    if (!needs->stores_files)
        return (struct storage_needs){0};
    return needs->stores_all_files ? (struct storage_needs){.apps = APPS_ANY} : of_rules;
}

/* Sets what the outputs decide of the parsers' settings: the version of DNS events. */
bool outputs_configure_protocols(const struct settings *settings, struct proto_config *config,
                                 struct error *error);

/* Fails at once if an output cannot be written. Starts threads, so fork before it. */
struct outputs *outputs_open(const struct outputs_options *options, struct error *error);
/* Hands on the events that a replay holds back for larger writes. Not during a merge. */
void outputs_flush(struct outputs *outputs);
/* Flushes. False if a replay's output could not be written. */
bool outputs_close(struct outputs *outputs, struct error *error);
/* The same. It also adds to `counters` what has been counted since the reading `before`. */
bool outputs_close_counting(struct outputs *outputs, const struct counters *before,
                            struct counters *counters, struct error *error);
/* Before any event: where to ask for the names of capture files. */
void outputs_set_capture(struct outputs *outputs, const struct capture *capture);
/* Names the stores that rules ask for, and that are not enabled. */
void outputs_warn_of_stores(const struct outputs *outputs, const struct ruleset *ruleset);
/* Under --shard, says how many rules a sensor cannot decide alone. */
void outputs_tell_of_shard(const struct outputs *outputs, const struct ruleset *ruleset);
struct outputs_needs outputs_needs(const struct outputs *outputs);
const struct counters *outputs_counters(const struct outputs *outputs);
/* A hash of the EVE events so far, to compare runs. Kept only when discarding. */
uint64_t outputs_digest(const struct outputs *outputs);

/* Any thread, but not a signal handler. */

/* Closes every file and connection, and opens it again by name. */
void outputs_reopen(struct outputs *outputs);

/* For the table of memory caps. */
struct budget *outputs_host_budget(struct outputs *outputs);
struct memory_use outputs_held_packets(struct outputs *outputs);
struct budget *outputs_range_budget(struct outputs *outputs);
struct memory_use outputs_fullest_queue(struct outputs *outputs);

struct sensor_figures {
    const struct counters *counters;
    const struct counters *const *thread_counters;
    unsigned thread_count;
    const struct ruleset *ruleset;
    uint64_t time;
    uint64_t uptime; /* in seconds */
    uint64_t flow_size, session_size;
    uint64_t tracked_bytes; /* all that flows hold */
};

/* Writes a `stats` event. One thread at a time. */
void outputs_stats(struct outputs *outputs, const struct sensor_figures *figures);

enum { RECENT_ALERTS = 32 };

struct recent_alert {
    uint64_t time;
    uint32_t gid, sid, priority;
    struct flow_key key;
    uint8_t side;      /* of the sender */
    char message[128]; /* the start of the rule's, as it was written */
};

/* The latest alerts of a live run, newest first. Gives their number. */
size_t outputs_recent_alerts(struct outputs *outputs, struct recent_alert alerts[RECENT_ALERTS]);

/* The budget refuses nothing: a merge frees lists while it is half used, and the caller waits. */
struct event_list *event_list_new(struct budget *budget);
/* Brings the budget up to date with the memory that the list holds. */
void event_list_charge(struct event_list *list);
void event_list_free(struct event_list *list);

/* Any thread. They copy what they need, except that packets and rules live until the merge. */

/*
 * A rule of any action matched `payload` (the packet's, or the stream's), or the message. With
 * `whole_flow`, its pass or drop holds for the rest of the flow.
 */
void outputs_match(const struct outputs *outputs, struct event_list *list, const struct rule *rule,
                   const struct sighting *sighting, struct slice payload, bool whole_flow);
/* A message with a flag or an anomaly that the outputs asked for. */
void outputs_message(const struct outputs *outputs, struct event_list *list,
                     const struct sighting *sighting);

/* A message with BUFFER_FILE_PIECE, whose bytes this takes. A hidden one ends its file unlogged. */
void outputs_file_piece(const struct outputs *outputs, struct event_list *list,
                        const struct sighting *sighting, bool hidden);
/* Any message of a flow that a rule with `tls.store` has matched. */
void outputs_certificates(const struct outputs *outputs, struct event_list *list,
                          const struct sighting *sighting);
/* The end of a flow that had such a match, one of `filestore`, or a file in several pieces. */
void outputs_forget_flow(struct event_list *list, const struct sighting *sighting);

/* Whether a match raises an alert on bytes that a parser has yet to see. */
static inline bool match_awaits_message(const struct rule *rule, const struct sighting *sighting)
{
    return !sighting->message && sighting->app > APP_FAILED && sighting->packet &&
           sighting->packet->payload_length && rule->action != ACTION_PASS &&
           !(rule->flags & RULE_NO_ALERT);
}

/* A message of a frame on which a raw rule has matched. Those alerts then describe it. */
void outputs_attach_message(const struct outputs *outputs, struct event_list *list,
                            const struct sighting *sighting);
/* An ARP packet, or one with an anomaly of its own or of the stream. */
void outputs_anomaly(const struct outputs *outputs, struct event_list *list,
                     const struct sighting *sighting);

/* The sighting is toward the server. */
void outputs_flow(const struct outputs *outputs, struct event_list *list,
                  const struct sighting *sighting, const struct flow_record *record);

/* Any thread, once a batch's lists are complete: does what of the merge needs no turn. Optional. */
void outputs_order(struct event_list *const lists[], size_t count);

/*
 * One thread at a time, for each batch in turn. Events go out by `order`; those with the same one
 * are in one list, and keep their sequence. A `pass` match silences the alerts of its order. The
 * lists come back empty.
 */
void outputs_merge(struct outputs *outputs, struct event_list *const lists[], size_t count,
                   struct packet_run packets);

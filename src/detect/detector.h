/* The inside of a detector, and what inspection and commit share. */
#pragma once

#include "prefilter.h"
#include "screen.h"
#include "sounder/detect.h"

/* Where a rule is tried. */
enum rule_kind {
    KIND_ADDRESSES, /* on the first packet of each direction: it tests only addresses and ports */
    KIND_HEADERS,   /* on every packet */
    KIND_RAW,       /* on payloads and streams */
    KIND_MESSAGE,
};

enum plan_flag {
    PLAN_ON_PACKET = 1 << 0, /* on each segment by itself, even if it joins the stream */
    PLAN_ON_STREAM = 1 << 1,
    PLAN_ANCHORED = 1 << 2,     /* in the stream, it sees the chunk */
    PLAN_NEEDS_END = 1 << 3,    /* more bytes could undo its match */
    PLAN_GATED = 1 << 4,        /* it tests flow state, so commit verifies it */
    PLAN_REPEATS = 1 << 5,      /* several messages of a transaction may match it */
    PLAN_WHOLE_FLOW = 1 << 6,   /* its pass or drop holds for the flow, however it matched */
    PLAN_RETRIED = 1 << 7,      /* see rule_is_retried */
    PLAN_LONG = 1 << 8,         /* its match may not fit in a window, so sweeps try it too */
    PLAN_NEEDS_WINDOW = 1 << 9, /* more bytes of a body could undo its match */
};

struct plan {
    const struct rule *rule;
    const uint8_t *order; /* its sections, cheapest first; NULL for the order written */
    uint64_t fingerprint; /* of its text, so the same in every detector */
    uint32_t number;
    uint16_t span; /* of a short stream rule that other bytes cannot affect; otherwise 0 */
    uint16_t flags;
    uint8_t kind;
    uint8_t lookback; /* log2 of the look-back that its options need; or 0 */
};

/* Sets the span, or PLAN_LONG and the look-back, and adds what the plan needs to `matches`. */
void plan_long_match(struct plan *plan, struct long_matches *matches);

enum transport { OVER_TCP, OVER_UDP, OVER_ICMP, OVER_OTHER, OVER_NOTHING, TRANSPORTS };

static inline enum transport transport_of(unsigned protocol)
{
    return protocol == IP_TCP                            ? OVER_TCP
           : protocol == IP_UDP                          ? OVER_UDP
           : protocol == IP_ICMP || protocol == IP_ICMP6 ? OVER_ICMP
                                                         : OVER_OTHER;
}

static inline bool rule_runs_over(const struct rule *rule, enum transport transport)
{
    return transport == OVER_NOTHING
               ? rule->flags & RULE_NEEDS_NO_IP
               : rule->protocol == ANY_PROTOCOL || transport_of(rule->protocol) == transport;
}

/* The ports that the rule allows on the server's side; NULL for any. */
static inline const struct port_set *rule_server_ports(const struct rule *rule,
                                                       enum direction direction)
{
    if (rule->flags & RULE_BOTH_WAYS)
        return NULL;
    return direction == TO_SERVER ? rule->destination_ports : rule->source_ports;
}

/* Server ports that many rules name get groups of their own. Class 0 is all the others. */
enum { PORT_CLASSES = 16 };

struct raw_groups {
    uint8_t port_classes[1 << 16];
    const struct prefilter *groups[APP_COUNT][PORT_CLASSES];
};

void raw_groups_build(struct raw_groups *groups, struct prefilter_builder *builder,
                      struct rule *const rules[], struct rule_list list, enum direction direction);

/*
 * Whether a rule is tried at every message that has its buffers, fresh or not. There may be more
 * raw bytes by then, or a rule on the body may have set the flowbit that one on the head needs.
 */
static inline bool rule_is_retried(const struct rule *rule)
{
    return rule->buffers & BUFFER_BIT(BUFFER_PAYLOAD) ||
           (rule->flow_options && rule->apps & apps_with(TRAIT_RETRIED) &&
            flow_options_need_state(rule->flow_options));
}

/* The rules whose fast pattern is in one buffer. */
struct buffer_group {
    const struct prefilter *all; /* searched when the buffer is fresh */
    /*
     * The rules that also need one of the `later` buffers. They are searched when this buffer is
     * not fresh and one of those is.
     */
    const struct prefilter *late;
    buffer_set later;
    const struct transform *transforms;
    const struct buffer_group *next; /* the same buffer, transformed in another way */
    uint16_t buffer;
};

struct buffer_groups {
    const struct buffer_group *by_buffer[BUFFER_PLACES];
    const struct buffer_group *beside; /* those whose fast pattern is in the payload */
    size_t beside_count;
};

void buffer_groups_build(struct buffer_groups by_app[APP_COUNT], struct prefilter_builder *builder,
                         struct rule *const rules[], struct rule_list list,
                         enum direction direction);

/* Up to 64 rules that are tried on every packet. Each table says which of them a value allows. */
struct header_rules {
    uint64_t by_tcp_flags[256], by_icmp_type[256], by_port[1024], by_app[APP_COUNT];
    uint64_t by_length[2]; /* without and with payload */
    uint32_t rules[64];
    const struct header_rules *next;
};

/* NULL for an empty list. */
const struct header_rules *header_rules_build(struct arena *arena, struct rule *const rules[],
                                              struct rule_list list);

static inline uint64_t header_rules_allowed(const struct header_rules *rules,
                                            const struct packet *packet, enum app app)
{
    uint64_t allowed = rules->by_tcp_flags[packet->tcp_flags] & rules->by_app[app] &
                       rules->by_length[packet->payload_length > 0];
    if (!allowed)
        return 0;
    return allowed & (packet_is_icmp(packet)
                          ? rules->by_icmp_type[packet_icmp_type(packet)]
                          : rules->by_port[packet->destination_port % COUNT_OF(rules->by_port)]);
}

/* The rules that ask for a value or a range of the same field. */
struct keyed_rules {
    const struct keyed_rule *entries;
    size_t count;
    const struct keyed_rules *next;
};

/* Puts in `rest` the rules that get no index. NULL if that is all of them. */
const struct keyed_rules *keyed_rules_build(struct arena *arena, struct rule *const rules[],
                                            struct rule_list list, rule_array *rest);
/* The sighting has an IP packet. */
void keyed_rules_find(const struct keyed_rules *index, const struct sighting *sighting,
                      rule_array *found);

struct detector {
    uint64_t identity; /* no other detector has it */
    const struct matcher *matcher;
    struct plan *plans; /* by rule number, which is the order of taking effect */
    struct screens screens;
    struct numbered_rule *by_fingerprint;
    struct fast_pattern *fast_patterns;
    size_t rule_count;
    struct buffer_needs buffers;
    struct storage_needs storage;
    struct long_matches long_matches;
    app_set apps;
    const struct ruleset *ruleset;

    const struct header_rules *header_rules[TRANSPORTS][2];
    const struct keyed_rules *keyed_rules[TRANSPORTS][2];
    struct buffer_groups buffer_groups[2][APP_COUNT];
    struct rule_list anomaly_rules; /* tried only on packets that have one */
    bool needs_audit;
    struct rule_list wide_address_rules, bare_packet_rules;
    struct address_index address_index;
    struct raw_groups raw_groups[OVER_NOTHING][2];

    struct literal_table **tables;
    size_t table_count;
    struct arena arena;
};

/* The rules that may need a TCP packet whose payload is not inspected. The plans are ready. */
struct rule_list bare_packet_rules_build(struct detector *detector);
bool detector_find_rule(const struct detector *detector, uint64_t fingerprint, uint32_t *number);

enum outcome {
    OUTCOME_NO,
    OUTCOME_UNTRIED, /* left to commit */
    OUTCOME_PACKET,  /* matched the packet or the message */
    OUTCOME_STREAM,
};

struct scan_owner {
    const struct prefilter *prefilter;
    uint32_t job;
};

typedef ARRAY_OF(struct turn) turn_list;

struct inspector {
    struct counters *counters;
    struct rule_cost *costs;
    struct verify_watcher *watcher;
    bool watches_rules; /* through one of those two */
    struct verifier *verifier;
    struct arena scratch;
    /* The matcher's working memory, for the detector last served. */
    uint64_t detector;
    const struct matcher *matcher;
    void *matcher_scratch;

    ARRAY_OF(struct scan) scans;
    ARRAY_OF(struct scan_owner) owners;
    hit_list hits;
    struct screening screening; /* of the job whose rules were last considered */
    rule_array triggered;
    turn_list turns; /* commit's */
};

/* Everything but the rule's buffers and its flow state. */
bool rule_applies(const struct rule *rule, const struct sighting *sighting);
/* Tries a rule on what the job holds. Stream bytes before offset `from` do not count. */
enum outcome plan_verify(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from);
/* The same for the job's window alone. */
bool plan_matches_stream(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from);
/* With many watched rules, tiny segments are gathered up to this before they are verified again. */
enum { LONGEST_WAIT = STREAM_LOOKBACK - STREAM_SHORT_MATCH };

/* The offset before which no match can begin that the job's new bytes are the first to show. */
static inline uint64_t plan_fresh_start(const struct plan *plan, const struct job *job)
{
    uint32_t behind = plan->span + (uint32_t)LONGEST_WAIT;
    return plan->span && job->window.fresh > behind ? job->window.start + job->window.fresh - behind
                                                    : 0;
}

/* The offset from which a long rule sees the window of a sweep. */
uint64_t plan_sweep_start(const struct plan *plan, const struct stream_window *window);
bool plan_sweep_is_due(const struct plan *plan, const struct job *job);

/* job_raw_bytes, from the message's start if the stream still has that. */
static inline struct slice job_message_bytes(const struct job *job)
{
    struct slice raw = job_raw_bytes(job);
    size_t length = job->window.message_length;
    return length > raw.length ? slice_of(raw.data + raw.length - length, length) : raw;
}

/* absence.c */
bool absence_is_witnessed_by(enum buffer lacking, enum buffer witness);
/* Whether a message with this buffer tells that one of the rule's optional ones is absent. */
bool absence_is_witnessed(const struct rule *rule, enum buffer witness);
/* Whether the message has, or is known to lack, each of the rule's buffers, and one newly. */
bool absence_fits(const struct rule *rule, const struct message *message);

/*
 * The one representation of a rule, whatever dialect it was written in. It is immutable once
 * loaded, and lives in its rule set's arena.
 */
#pragma once

#include "sounder/flow_record.h"
#include "sounder/message.h"
#include "sounder/packet.h"

enum action { ACTION_PASS, ACTION_DROP, ACTION_REJECT, ACTION_ALERT };

/* Where an option stands in the rule's text, for `explain` and error messages. */
struct span {
    uint32_t start, length;
};

/* The options that inspect one buffer, in order. verify.h runs them. */
struct section {
    uint16_t buffer;
    uint16_t op_count;
    bool optional; /* `absent`: it also holds if the message lacks the buffer */
    const struct transform *transforms; /* a chain, or NULL */
    const struct op *ops;
};

enum flow_fact {
    FACT_FLOW = 1 << 0, /* the packet belongs to a flow */
    FACT_ESTABLISHED = 1 << 1,
    FACT_NOT_ESTABLISHED = 1 << 2,
    FACT_REASSEMBLED = 1 << 3, /* from fragments */
    FACT_NOT_REASSEMBLED = 1 << 4,
};

/* What rules and outputs know of the moment at which something was inspected. */
struct sighting {
    const struct packet *packet;      /* NULL when a flow's end flushes what was pending */
    const struct flow_key *key;       /* also for a packet without a flow */
    const struct flow_totals *totals; /* NULL without a flow */
    const struct message *message;    /* NULL for packets and raw stream */
    uint64_t time;
    uint64_t frame_number;    /* from 1; 0 without a packet */
    uint32_t stream_sizes[2]; /* TCP: by direction, next sequence number less the first */
    uint32_t order;           /* of the work item in its batch */
    uint16_t anomaly;         /* the stream's, as an enum counter */
    uint8_t side;             /* of the sender, in `key` */
    uint8_t direction, app;
    uint8_t facts;   /* enum flow_fact */
    uint8_t icmp[2]; /* the type and code of an ICMP flow's first packet */
    /* More of them, up to the first 0. They are looked for only while a rule asks. */
    uint16_t audited[4];
    /* For outputs only. */
    struct app_history history;
    const struct flow_notes *notes; /* what commit knows of the flow; may be NULL */
    uint64_t parent_id;             /* of the flow that announced this one, or 0 */
};

/* An option that tests a header or the flow, and no buffer. */
struct test {
    bool (*passes)(const void *data, const struct sighting *sighting);
    const void *data;
    struct span span;
};

/* False if the sighting has no such field, which fails the test even if that is negated. */
typedef bool field_reader(const struct sighting *sighting, uint64_t *number);

/* What a rule's tests imply, so that most packets are turned away without running them. */
struct packet_filter {
    uint32_t least_payload, most_payload;
    uint8_t tcp_flags_mask, tcp_flags; /* (flags & mask) must equal tcp_flags */
    uint8_t least_icmp_type, most_icmp_type;
    /* The field of an IP packet whose range the rule narrows most; or NULL. */
    field_reader *key_field;
    uint32_t least_key, most_key, greatest_key;
};

enum rule_flag {
    RULE_BOTH_WAYS = 1 << 0, /* <> */
    RULE_NO_ALERT = 1 << 1,
    RULE_PACKET_ONLY = 1 << 2, /* tcp-pkt, no_stream, dsize, or a test of a packet's header */
    RULE_STREAM_ONLY = 1 << 3, /* tcp-stream, only_stream */
    RULE_FLOW_OPTION = 1 << 4, /* has `flow` with more than a direction */
    RULE_TARGET_SOURCE = 1 << 5,
    RULE_TARGET_DESTINATION = 1 << 6,
    RULE_VARIABLES = 1 << 7,           /* its sections pass values on, so they run in order */
    RULE_ANY_SERVICE_BY_PORT = 1 << 8, /* names a service that has no parser */
    RULE_NEEDS_NO_IP = 1 << 9,         /* tests decoder anomalies, so it sees every frame */
    RULE_NEEDS_IP_OPTIONS = 1 << 10,
    RULE_NEEDS_ANOMALY = 1 << 11, /* matches only a packet that has one */
    RULE_NEEDS_AUDIT = 1 << 12,   /* ...of those in tcp_audit.h */
    RULE_ABSENT = 1 << 13,        /* has an optional section */
    RULE_PASS_ALERTS = 1 << 14,   /* a pass rule with `alert` */
    RULE_CONDITIONAL = 1 << 15,   /* has `requires` */
};

/* What a match does to its flow, besides flowbits. */
enum rule_effect {
    EFFECT_CAPTURES = 1 << 0, /* see captures.h */
    EFFECT_BYPASS = 1 << 1,
    EFFECT_UNLOGS = 1 << 2, /* its transaction */
    EFFECT_STORES_FILES = 1 << 3,
    EFFECT_STORES_CHAIN = 1 << 4,
    EFFECTS_OF_STORING = EFFECT_STORES_FILES | EFFECT_STORES_CHAIN,
};

enum store_scope { SCOPE_FILE, SCOPE_TRANSACTION, SCOPE_FLOW };

enum { ANY_PROTOCOL = 256 };

/* Places in the rule's text. A large set has a quarter of a million of these, so they are small. */
struct rule_metadata {
    uint16_t key, key_length, value, value_length;
};

struct rule {
    /* The header. Equal sets that come from one variable are one object. */
    const struct address_set *source, *destination;
    const struct port_set *source_ports, *destination_ports;
    app_set apps; /* the flow must be one of these; APPS_ANY includes unknown */
    /* Snort 3: on a flow of these the ports do not count; on another known protocol it is off. */
    app_set services;
    uint16_t protocol;  /* an IP protocol or ANY_PROTOCOL; IP_ICMP includes ICMPv6 */
    uint16_t flags;     /* enum rule_flag */
    uint8_t ip_version; /* 4, 6, or 0 for both */
    uint8_t directions; /* narrowed by `flow` and by its buffers */
    uint8_t facts;      /* all of these must hold */
    uint8_t action;
    uint8_t rejects; /* whom `reject` answers, as enum verdict_flag */
    uint8_t effects; /* enum rule_effect */
    /* Which files it stores. No directions stand for that of the match. */
    uint8_t store_scope, store_directions;

    struct packet_filter filter;
    uint16_t section_count, test_count;
    const struct section *sections;
    const struct test *tests;
    buffer_set buffers; /* those of its sections */

    const struct flow_options *flow_options;     /* flowbits and flowint, or NULL: see state.h */
    const struct shared_options *shared_options; /* thresholds, xbits, tags, lists, or NULL */

    uint32_t gid, sid, rev, priority;
    struct slice message, class_name, category;
    const struct rule_metadata *metadata;
    const struct slice *references;
    uint16_t metadata_count, reference_count;
    uint32_t line;
    const char *file;
    struct slice text;
    const char *never_fires; /* why, if an option tests what cannot arise; else NULL */
};

static inline struct slice rule_metadata_key(const struct rule *rule, size_t index)
{
    return slice_of(rule->text.data + rule->metadata[index].key, rule->metadata[index].key_length);
}

static inline struct slice rule_metadata_value(const struct rule *rule, size_t index)
{
    return slice_of(rule->text.data + rule->metadata[index].value,
                    rule->metadata[index].value_length);
}

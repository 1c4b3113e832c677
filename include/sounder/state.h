/*
 * What rules remember. Flow state (flowbits, flowint) is used by commit, in the flow's order.
 * Shared state (thresholds, xbits, hostbits, tags, datasets that rules change) is used by the
 * outputs' merge, in capture order.
 */
#pragma once

#include "sounder/pool.h"
#include "sounder/ruleset.h"

/* A flow's bits and integers. Start it zeroed. */
struct flow_variables {
    struct bytes entries;
    struct bytes of_transactions; /* xbits with `track tx` */
    uint32_t transaction;         /* the one at hand: see transaction_key */
};

/* Tells a flow's transactions apart. 0 stands for none. */
static inline uint32_t transaction_key(const struct message *message)
{
    if (!message || message->transaction == TRANSACTION_NONE)
        return 0;
    return (uint32_t)message->transaction << 8 | (uint8_t)(message->parser_number << 1) | 1;
}

/* `config`: takes the transaction at hand out of the log. False at the memory cap. */
bool flow_variables_unlog(struct flow_variables *variables, struct pool *pool);
bool flow_variables_unlogged(const struct flow_variables *variables, const struct message *message);
/* Makes room for a rule's bits of transactions. True if old ones had to go. */
bool flow_variables_trim(struct flow_variables *variables);

/* These take a rule's flow_options, which are not NULL. */
bool flow_options_test(const struct flow_options *options);   /* whether there is a condition */
bool flow_options_change(const struct flow_options *options); /* whether there is an action */
/* Whether all it does is `flowbits:set`. */
bool flow_options_only_set(const struct flow_options *options);
/* Whether the conditions fail on a flow without any variable. */
bool flow_options_need_state(const struct flow_options *options);
bool flow_options_allow(const struct flow_options *options, const struct flow_variables *variables);
/* False at the memory cap. */
bool flow_options_apply(const struct flow_options *options, struct flow_variables *variables,
                        struct pool *pool);
void flow_variables_free(struct flow_variables *variables, struct pool *pool);

enum variable_role { VARIABLE_NEEDED, VARIABLE_FORBIDDEN, VARIABLE_SET, VARIABLE_CLEARED };

/* One name in a flowbits or flowint option. */
struct variable_use {
    uint32_t name; /* its number in state_names */
    enum variable_role role;
    bool is_integer;
    bool or_next; /* this condition or the next one is enough */
};

/* A rule's conditions, then its actions. False past the last, and for NULL options. */
bool flow_options_use(const struct flow_options *options, size_t index, struct variable_use *use);
/* The index of the first use that keeps the rule from matching, or SIZE_MAX. */
size_t flow_options_obstacle(const struct flow_options *options,
                             const struct flow_variables *variables);

struct state_use {
    uint64_t state; /* one number for each flowbit, flowint and xbit */
    bool changes;   /* or else reads */
};

typedef ARRAY_OF(struct state_use) state_use_list;

/* Replaces `uses` with the rule's. */
void rule_state_uses(const struct rule *rule, state_use_list *uses);

/* Rules that match together take effect in this order: those that set state before those that
 * read it. For qsort over `const struct rule *`. */
int rule_compare_order(const void *a, const void *b);
/* A number below 2^63. Where those of two rules differ, they give the same order, and faster. */
uint64_t rule_rank(const struct rule *rule);

/* Applies one `threshold`, `event_filter`, `rate_filter` or `suppress` line of threshold.config to
 * the rules. The builder has no rule. */
bool threshold_config_line(struct rule_builder *builder, struct ruleset *ruleset,
                           struct slice line);

enum threshold_type {
    THRESHOLD_NONE,
    THRESHOLD_LIMIT,   /* the first `count` matches of a period */
    THRESHOLD_EVERY,   /* each count-th */
    THRESHOLD_BOTH,    /* the count-th alone */
    THRESHOLD_BACKOFF, /* the count-th, then ever more rarely */
    THRESHOLD_AFTER,   /* those after the count-th: detection_filter */
};

enum track { TRACK_SOURCE, TRACK_DESTINATION, TRACK_PAIR, TRACK_RULE, TRACK_FLOW };

struct threshold {
    uint32_t count, seconds, multiplier;
    uint8_t type, track;
};

struct suppression {
    const struct suppression *next;
    const struct address_set *addresses;
    bool by_source, by_destination;
};

/* Once a rule has matched more than `rate` allows, it has another action for `timeout` seconds. */
struct rate_filter {
    const struct rate_filter *next;
    struct threshold rate;
    const struct address_set *addresses; /* those of the tracked end that it applies to */
    uint32_t timeout;                    /* 0 for ever */
    uint8_t action;                      /* enum action */
    bool silences;                       /* the other action raises no alert */
};

enum bit_command { BIT_SET, BIT_UNSET, BIT_TOGGLE, BIT_IS_SET, BIT_IS_NOT_SET };

/* One xbits or hostbits option. */
struct host_bit {
    struct host_bit *next;
    uint32_t name, seconds;
    uint8_t command, track;
    struct slice spelling; /* of its name, whose number is this process's own */
};

enum tag_metric { TAG_PACKETS, TAG_SECONDS, TAG_BYTES };

struct tag {
    const struct tag *next;
    uint32_t count;
    uint8_t metric, track; /* a session is TRACK_FLOW */
};

struct shared_options {
    /* Applied in turn. `filter` is a detection_filter, or the first of two thresholds. */
    struct threshold filter, threshold;
    const struct suppression *suppressions;
    const struct rate_filter *rate_filters; /* the last line first */
    struct host_bit *bits;                  /* in the rule's order */
    const struct tag *tags;
    const struct dataset_use *datasets;
    uint32_t mark, mark_mask; /* nfq_set_mark */
};

/* Whether state that spans flows can keep a match from raising its alert. */
bool shared_options_test(const struct shared_options *options);

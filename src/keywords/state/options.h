/* What the files of the state keywords share. */
#pragma once

#include "sounder/state.h"

/* Bits and integers share a flow's table. A variable is its name's number, with this for an
 * integer. */
#define VARIABLE_INTEGER 0x80000000U

enum flow_operation {
    /* Conditions. */
    FLOW_IS_SET,
    FLOW_IS_NOT_SET,
    FLOW_EQUAL,
    FLOW_NOT_EQUAL,
    FLOW_LESS,
    FLOW_AT_MOST,
    FLOW_GREATER,
    FLOW_AT_LEAST,
    FLOW_GROUP_HAS,   /* a bit that is set */
    FLOW_GROUP_LACKS, /* one that is not */
    /* Actions. */
    FLOW_ASSIGN,
    FLOW_UNSET,
    FLOW_TOGGLE,
    FLOW_ADD,
    FLOW_SUBTRACT,
    FLOW_GROUP_JOIN, /* changes nothing: it tells that the rule sets a bit of the group */
    FLOW_GROUP_CLEAR,
    FLOW_GROUP_TOGGLE,
};

/* Snort's group: the bits that any rule of the set puts in it. */
typedef ARRAY_OF(uint32_t) bit_group;

struct flow_step {
    uint32_t variable, operand;
    uint8_t operation;
    bool operand_is_variable;
    bool or_next; /* this condition or the next one is enough */
    bool negated; /* a test of a group */
    bool of_transaction;
    const bit_group *group; /* FLOW_GROUP_CLEAR without one clears every bit */
};

enum { FLOW_MAX_STEPS = 256 };

struct flow_steps {
    struct flow_step *items;
    uint32_t count;
};

struct flow_options {
    struct flow_steps conditions, actions;
};

/* The index of `word` in a NULL-ended list. Fails with the words that `what` may be. */
bool state_choice(struct rule_builder *builder, struct slice word, const char *what,
                  const char *const choices[], uint8_t *index);
/* The next `name value` of a comma-separated list. Empty items are passed over, and `:` or `=` may
 * stand after the name. */
bool state_next_option(struct slice *rest, struct slice *name, struct slice *value);
struct slice state_without_last_comma(struct slice value);
/* Such as 60 or 60s. */
bool state_seconds(struct rule_builder *builder, struct slice value, uint32_t least,
                   uint32_t *seconds);
bool state_number(struct rule_builder *builder, struct slice value, uint32_t least,
                  uint32_t *number);
bool state_name(struct rule_builder *builder, struct names *names, struct slice name,
                uint32_t *number);

/* xbits with `track tx`. */
bool transaction_bit_add(struct rule_builder *builder, enum bit_command command, struct slice name);

/* Made if the rule has none. */
struct shared_options *shared_options_of(struct arena *arena, struct rule *rule);
bool threshold_parse(struct rule_builder *builder, struct slice value);
bool detection_filter_parse(struct rule_builder *builder, struct slice value);

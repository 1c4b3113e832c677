/* The keywords that name and describe a rule. */
#include "requires.h"

static bool set_number(struct rule_builder *builder, struct slice value, int64_t least,
                       uint32_t *field)
{
    int64_t number = 0;
    if (!value_string(builder, value, &value) ||
        !value_number(builder, value, least, UINT32_MAX, &number))
        return false;
    *field = (uint32_t)number;
    return true;
}

static bool refuse_repeat(struct rule_builder *builder)
{
    return error_set(builder->error, "a rule may have only one");
}

static bool parse_msg(struct rule_builder *builder, struct slice value)
{
    if (builder->rule->message.length)
        return refuse_repeat(builder);
    return value_string(builder, value, &builder->rule->message);
}

static bool parse_sid(struct rule_builder *builder, struct slice value)
{
    if (builder->rule->sid)
        return refuse_repeat(builder);
    return set_number(builder, value, 1, &builder->rule->sid);
}

static bool parse_gid(struct rule_builder *builder, struct slice value)
{
    return set_number(builder, value, 0, &builder->rule->gid);
}

static bool parse_rev(struct rule_builder *builder, struct slice value)
{
    if (builder->rule->rev)
        return refuse_repeat(builder);
    return set_number(builder, value, 0, &builder->rule->rev);
}

static bool parse_classtype(struct rule_builder *builder, struct slice value)
{
    struct slice name = value_word(&value);
    if (value.length)
        return error_set(builder->error, "expected one name; is a `;` missing?");
    builder_set_class(builder, name);
    return true;
}

/* Of several, the highest counts, which is the least number. */
static bool parse_priority(struct rule_builder *builder, struct slice value)
{
    uint32_t priority = 0;
    if (!set_number(builder, value, 1, &priority))
        return false;
    if (!builder->rule->priority || priority < builder->rule->priority)
        builder->rule->priority = priority;
    return true;
}

static bool parse_reference(struct rule_builder *builder, struct slice value)
{
    if (slice_find_byte(value, ',') == SLICE_NOT_FOUND)
        return error_set(builder->error, "expected SYSTEM,ID, such as cve,2014-0160");
    builder_add_reference(builder, value);
    return true;
}

/* As in Suricata, a key without a value is not kept. */
static bool parse_metadata(struct rule_builder *builder, struct slice value)
{
    struct slice item;
    while (value_next(&value, &item)) {
        struct slice key = value_word(&item);
        if (item.length)
            builder_add_metadata(builder, key, item);
    }
    return true;
}

static bool parse_target(struct rule_builder *builder, struct slice value)
{
    struct rule *rule = builder->rule;
    if (slice_equal(value, SLICE("src_ip")))
        rule->flags |= RULE_TARGET_SOURCE;
    else if (slice_equal(value, SLICE("dest_ip")) || slice_equal(value, SLICE("dst_ip")))
        rule->flags |= RULE_TARGET_DESTINATION;
    else
        return error_set(builder->error, "expected src_ip or dest_ip");
    return !(rule->flags & RULE_TARGET_SOURCE) || !(rule->flags & RULE_TARGET_DESTINATION) ||
           refuse_repeat(builder);
}

static bool parse_noalert(struct rule_builder *builder, struct slice value)
{
    (void)value;
    builder->rule->flags |= RULE_NO_ALERT;
    return true;
}

static bool parse_alert(struct rule_builder *builder, struct slice value)
{
    (void)value;
    if (builder->rule->action == ACTION_PASS)
        builder->rule->flags |= RULE_PASS_ALERTS;
    builder->rule->flags &= (uint16_t)~RULE_NO_ALERT;
    return true;
}

static bool parse_bypass(struct rule_builder *builder, struct slice value)
{
    (void)value;
    builder->rule->effects |= EFFECT_BYPASS;
    return true;
}

static bool parse_config(struct rule_builder *builder, struct slice value)
{
    static const char *const words[] = {"logging", "disable", "type", "tx", "scope", "tx"};
    struct slice item = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if ((i % 2 == 0 && (item.length || !value_next(&value, &item))) ||
            !slice_equal(value_word(&item), slice_of_string(words[i])))
            break;
        else if (i + 1 == COUNT_OF(words) && !item.length && !value.length)
            builder->rule->effects |= EFFECT_UNLOGS;
    return builder->rule->effects & EFFECT_UNLOGS ||
           error_set(builder->error, "expected \"logging disable, type tx, scope tx\"");
}

/* For options that by their definition cannot change a result. */
static bool parse_remark(struct rule_builder *builder, struct slice value)
{
    return value_string(builder, value, &value);
}

static bool finish(struct rule_builder *builder)
{
    const struct rule *rule = builder->rule;
    if (rule->effects & EFFECT_UNLOGS && rule->buffers < BUFFER_BIT(BUFFER_APP_EVENT))
        return error_set(builder->error,
                         "config needs a protocol's buffer or keyword, to find the transaction");
    return builder->rule->sid ||
           error_set(builder->error, "the rule needs a sid; local rules use 1000000 and up");
}

static const struct keyword keywords[] = {
    {"msg", NULL, "The alert's text", VALUE_REQUIRED, parse_msg},
    {"sid", NULL, "The rule's number", VALUE_REQUIRED, parse_sid},
    {"gid", NULL, "The rule's group; 1 by default", VALUE_REQUIRED, parse_gid},
    {"rev", NULL, "The rule's revision", VALUE_REQUIRED, parse_rev},
    {"classtype", NULL, "The class that gives the category and the priority", VALUE_REQUIRED,
     parse_classtype},
    {"priority", NULL, "The alert's severity, in place of its class's; 1 is the highest",
     VALUE_REQUIRED, parse_priority},
    {"reference", NULL, "Where to read more: SYSTEM,ID", VALUE_REQUIRED, parse_reference},
    {"metadata", NULL, "Keys and values that go into the alert", VALUE_REQUIRED, parse_metadata},
    {"target", NULL, "Which end is attacked: src_ip or dest_ip", VALUE_REQUIRED, parse_target},
    {"noalert", NULL, "Take effect without an alert", VALUE_NONE, parse_noalert},
    {"alert", NULL, "Undo an earlier noalert, or let a pass rule alert", VALUE_NONE, parse_alert},
    {"bypass", NULL, "Inspect and log no more of the flow", VALUE_NONE, parse_bypass},
    {"config", NULL, "Keep the transaction out of the log", VALUE_REQUIRED, parse_config},
    {"prefilter", NULL, "A hint about speed; Sounder chooses its own prefilter", VALUE_NONE,
     parse_remark},
    {"rem", NULL, "A comment", VALUE_REQUIRED, parse_remark},
    {"requires", NULL, "Leave the rule out unless a version, feature or keyword is there",
     VALUE_REQUIRED, requires_parse},
};

const struct keyword_family keywords_general = {
    .title = "General", .keywords = keywords, .count = COUNT_OF(keywords), .finish = finish};

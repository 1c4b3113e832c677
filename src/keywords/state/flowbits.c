/* flowbits and flowint. */
#include <stdlib.h>

#include "options.h"

static bool add_step(struct rule_builder *builder, struct flow_step step)
{
    struct rule *rule = builder->rule;
    if (!rule->flow_options)
        rule->flow_options = ARENA_NEW(builder->arena, struct flow_options);
    struct flow_options *options = (struct flow_options *)rule->flow_options;
    struct flow_steps *steps =
        step.operation < FLOW_ASSIGN ? &options->conditions : &options->actions;
    if (steps->count == FLOW_MAX_STEPS)
        return error_set(builder->error, "the rule uses more than %d flow variables",
                         FLOW_MAX_STEPS);
    bool full = (steps->count & (steps->count - 1)) == 0; /* capacities are powers of two */
    if (full) {
        struct flow_step *items =
            arena_take(builder->arena, MAX_OF(2 * (size_t)steps->count, 1) * sizeof step);
        if (steps->count)
            memcpy(items, steps->items, steps->count * sizeof step);
        steps->items = items;
    }
    steps->items[steps->count++] = step;
    return true;
}

static const uint8_t bit_operations[] = {[BIT_SET] = FLOW_ASSIGN,
                                         [BIT_UNSET] = FLOW_UNSET,
                                         [BIT_TOGGLE] = FLOW_TOGGLE,
                                         [BIT_IS_SET] = FLOW_IS_SET,
                                         [BIT_IS_NOT_SET] = FLOW_IS_NOT_SET};

/* No flowbit has such a name, since it holds a space. */
static uint32_t number_apart(struct rule_builder *builder, const char *kind, struct slice name)
{
    struct text text = {0};
    text_format(&text, "%.*s (%s)", SLICE_FORMAT(name), kind);
    uint32_t number = names_intern(&builder->state_names->flowbits, text_slice(&text));
    text_free(&text);
    return number;
}

bool transaction_bit_add(struct rule_builder *builder, enum bit_command command, struct slice name)
{
    return add_step(builder,
                    (struct flow_step){.variable = number_apart(builder, "transaction", name),
                                       .operation = bit_operations[command],
                                       .of_transaction = true});
}

static void free_group(void *group)
{
    free(((bit_group *)group)->items);
    free(group);
}

static struct flow_step group_step(struct rule_builder *builder, struct slice name,
                                   enum flow_operation operation)
{
    struct flow_step step = {.variable =
                                 number_apart(builder, "group", name.length ? name : SLICE("all")),
                             .operation = (uint8_t)operation};
    if (!name.length)
        return step;
    void **slot = builder_shared(builder, builder->state_names->flowbits.list.items[step.variable]);
    if (!*slot) {
        *slot = must_allocate(1, sizeof(bit_group));
        builder_own(builder, free_group, *slot);
    }
    step.group = *slot;
    return step;
}

static void join_group(bit_group *group, uint32_t bit)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->items[i] == bit)
            return;
    *ARRAY_PUSH(group) = bit;
}

/* `group` may be NULL. */
static bool add_bits(struct rule_builder *builder, enum flow_operation operation,
                     struct slice names, bit_group *group)
{
    bool has_or = slice_find_byte(names, '|') != SLICE_NOT_FOUND;
    bool has_and = slice_find_byte(names, '&') != SLICE_NOT_FOUND;
    if (has_or && has_and)
        return error_set(builder->error, "names are joined by | or by &, not by both");
    if (has_or && operation >= FLOW_ASSIGN)
        return error_set(builder->error, "only isset and isnotset take names joined by |");
    /* Snort's isnotset negates the whole of isset. Suricata's negates each name. */
    bool snort =
        has_and || builder->dialect == DIALECT_SNORT2 || builder->dialect == DIALECT_SNORT3;
    bool any = operation == FLOW_IS_NOT_SET && snort ? has_and : has_or;
    uint8_t separator = has_or ? '|' : '&';
    for (bool more = true; more;) {
        struct slice name = slice_split(&names, separator);
        while (names.length && (names.data[0] == separator || ascii_is_space(names.data[0])))
            names = slice_from(names, 1);
        more = names.length;
        struct flow_step step = {.operation = (uint8_t)operation, .or_next = any && more};
        if (!state_name(builder, &builder->state_names->flowbits, name, &step.variable) ||
            !add_step(builder, step))
            return false;
        if (group)
            join_group(group, step.variable);
    }
    return true;
}

/* `unset,all,GROUP`, `isset,any,GROUP` and their like. */
static bool add_whole_group(struct rule_builder *builder, enum bit_command command, bool all,
                            struct slice group)
{
    if (command == BIT_SET || (command < BIT_IS_SET && !all))
        return error_set(
            builder->error,
            "isset and isnotset take any or all of a group, and unset and toggle take all");
    enum flow_operation operation = command == BIT_UNSET    ? FLOW_GROUP_CLEAR
                                    : command == BIT_TOGGLE ? FLOW_GROUP_TOGGLE
                                    : all                   ? FLOW_GROUP_LACKS
                                                            : FLOW_GROUP_HAS;
    struct flow_step step = group_step(builder, group, operation);
    step.negated = all == (command == BIT_IS_SET);
    return add_step(builder, step);
}

static bool parse_flowbits(struct rule_builder *builder, struct slice value)
{
    static const char *const commands[] = {"set",     "unset", "toggle", "isset", "isnotset",
                                           "noalert", "setx",  "reset",  NULL};
    enum { NO_ALERT = BIT_IS_NOT_SET + 1, SET_ALONE, RESET };
    uint8_t command = 0;
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the command", commands,
                      &command))
        return false;
    struct slice group = state_without_last_comma(value),
                 names = slice_trim(slice_split(&group, ','));
    group = slice_trim(group);
    if (slice_find_byte(group, ',') != SLICE_NOT_FOUND || (command == RESET && group.length))
        return error_set(builder->error, "expected the bits and at most one group");
    if (command == NO_ALERT) {
        builder->rule->flags |= RULE_NO_ALERT;
        return !value.length || error_set(builder->error, "noalert takes no name");
    }
    if (command == RESET)
        return add_step(builder, group_step(builder, names, FLOW_GROUP_CLEAR));
    if (command == SET_ALONE && !group.length)
        return error_set(builder->error, "setx needs a group after the bits");
    if (command == SET_ALONE && !add_step(builder, group_step(builder, group, FLOW_GROUP_CLEAR)))
        return false;
    command = command == SET_ALONE ? BIT_SET : command;
    bool all = slice_equal(names, SLICE("all"));
    if (group.length && (all || slice_equal(names, SLICE("any"))))
        return add_whole_group(builder, command, all, group);
    if (!group.length || command != BIT_SET)
        return add_bits(builder, bit_operations[command], names, NULL);
    struct flow_step step = group_step(builder, group, FLOW_GROUP_JOIN);
    return add_bits(builder, FLOW_ASSIGN, names, (bit_group *)step.group) &&
           add_step(builder, step);
}

static bool parse_integer_name(struct rule_builder *builder, struct slice name, uint32_t *variable)
{
    if (!state_name(builder, &builder->state_names->flowints, name, variable))
        return false;
    *variable |= VARIABLE_INTEGER;
    return true;
}

static bool parse_operand(struct rule_builder *builder, struct slice text, struct flow_step *step)
{
    if (step->operation <= FLOW_IS_NOT_SET)
        return !text.length || error_set(builder->error, "isset and notset take no value");
    if (!text.length || slice_find_byte(text, ',') != SLICE_NOT_FOUND)
        return error_set(builder->error, "expected one number or name after the operator");
    step->operand_is_variable = !ascii_is_digit(text.data[0]) && text.data[0] != '-';
    return step->operand_is_variable ? parse_integer_name(builder, text, &step->operand)
                                     : state_number(builder, text, 0, &step->operand);
}

static bool parse_flowint(struct rule_builder *builder, struct slice value)
{
    static const char *const operators[] = {
        "isset", "notset", "isnotset", "==", "!=", "<", "<=", ">", ">=", "=", "+", "-", NULL};
    static const uint8_t operations[] = {
        FLOW_IS_SET,  FLOW_IS_NOT_SET, FLOW_IS_NOT_SET, FLOW_EQUAL,  FLOW_NOT_EQUAL, FLOW_LESS,
        FLOW_AT_MOST, FLOW_GREATER,    FLOW_AT_LEAST,   FLOW_ASSIGN, FLOW_ADD,       FLOW_SUBTRACT};
    struct flow_step step = {0};
    uint8_t index = 0;
    if (!parse_integer_name(builder, slice_split(&value, ','), &step.variable) ||
        !state_choice(builder, slice_trim(slice_split(&value, ',')), "the operator", operators,
                      &index))
        return false;
    step.operation = operations[index];
    return parse_operand(builder, slice_trim(value), &step) && add_step(builder, step);
}

static bool has_transaction_bit(const struct flow_steps *steps)
{
    for (uint32_t i = 0; i < steps->count; i++)
        if (steps->items[i].of_transaction)
            return true;
    return false;
}

static bool finish(struct rule_builder *builder)
{
    const struct flow_options *options = builder->rule->flow_options;
    return !options || builder->rule->buffers >= BUFFER_BIT(BUFFER_APP_EVENT) ||
           !(has_transaction_bit(&options->conditions) || has_transaction_bit(&options->actions)) ||
           error_set(builder->error, "xbits with `track tx` need a protocol's buffer or keyword, "
                                     "to find the transaction");
}

static const struct keyword keywords[] = {
    {"flowbits", NULL, "Sets, clears or tests named bits of the flow", VALUE_REQUIRED,
     parse_flowbits},
    {"flowint", NULL, "Changes or compares named integers of the flow", VALUE_REQUIRED,
     parse_flowint},
};

const struct keyword_family keywords_flowbits = {
    .title = "Flow state", .keywords = keywords, .count = COUNT_OF(keywords), .finish = finish};

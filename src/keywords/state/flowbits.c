/* flowbits and flowint. */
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

static bool add_bits(struct rule_builder *builder, enum flow_operation operation,
                     struct slice names)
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
    }
    return true;
}

static bool parse_flowbits(struct rule_builder *builder, struct slice value)
{
    static const char *const commands[] = {"set",      "unset",   "toggle", "isset",
                                           "isnotset", "noalert", NULL};
    static const uint8_t operations[] = {FLOW_ASSIGN, FLOW_UNSET, FLOW_TOGGLE, FLOW_IS_SET,
                                         FLOW_IS_NOT_SET};
    struct slice word = slice_trim(slice_split(&value, ','));
    value = state_without_last_comma(value);
    if (slice_equal(word, SLICE("setx")) || slice_equal(word, SLICE("reset")) ||
        slice_find_byte(value, ',') != SLICE_NOT_FOUND)
        return error_set(builder->error, "groups of flowbits, setx and reset are not supported: "
                                         "set and unset the bits by name");
    uint8_t command = 0;
    if (!state_choice(builder, word, "the command", commands, &command))
        return false;
    if (command < COUNT_OF(operations))
        return add_bits(builder, operations[command], value);
    builder->rule->flags |= RULE_NO_ALERT;
    return !value.length || error_set(builder->error, "noalert takes no name");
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

static const struct keyword keywords[] = {
    {"flowbits", NULL, "Sets, clears or tests named bits of the flow", VALUE_REQUIRED,
     parse_flowbits},
    {"flowint", NULL, "Changes or compares named integers of the flow", VALUE_REQUIRED,
     parse_flowint},
};

const struct keyword_family keywords_flowbits = {
    .title = "Flow state", .keywords = keywords, .count = COUNT_OF(keywords)};

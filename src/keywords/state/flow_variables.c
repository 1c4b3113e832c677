/* A flow's variables are a sorted array that holds only those that are set. */
#include "options.h"
#include "sounder/flow_notes.h"

struct entry {
    uint32_t variable, value;
};

static struct entry *entries_of(const struct flow_variables *variables)
{
    return (void *)variables->entries.data;
}

static size_t count_of(const struct flow_variables *variables)
{
    return variables->entries.length / sizeof(struct entry);
}

static size_t position_of(const struct flow_variables *variables, uint32_t variable)
{
    size_t low = 0, high = count_of(variables);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entries_of(variables)[middle].variable < variable)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry *find(const struct flow_variables *variables, uint32_t variable)
{
    size_t at = position_of(variables, variable);
    bool found = at < count_of(variables) && entries_of(variables)[at].variable == variable;
    return found ? &entries_of(variables)[at] : NULL;
}

static bool insert(struct flow_variables *variables, struct pool *pool, struct entry entry)
{
    size_t at = position_of(variables, entry.variable);
    if (!bytes_reserve(&variables->entries, pool, sizeof entry))
        return false;
    struct entry *place = &entries_of(variables)[at];
    memmove(place + 1, place, (count_of(variables) - at) * sizeof entry);
    *place = entry;
    variables->entries.length += (uint32_t)sizeof entry;
    return true;
}

static void erase(struct flow_variables *variables, struct entry *entry)
{
    variables->entries.length -= (uint32_t)sizeof *entry;
    size_t after = count_of(variables) - (size_t)(entry - entries_of(variables));
    memmove(entry, entry + 1, after * sizeof *entry);
}

static uint32_t operand_of(const struct flow_step *step, const struct flow_variables *variables)
{
    if (!step->operand_is_variable)
        return step->operand;
    const struct entry *entry = find(variables, step->operand);
    return entry ? entry->value : 0;
}

/* The bits of transactions are in the order of their setting. Each has its transaction as value. */
enum { MOST_TRANSACTION_BITS = 256 };
#define BIT_UNLOGGED UINT32_MAX

static struct entry *find_of_transaction(const struct flow_variables *variables, struct entry bit)
{
    struct entry *bits = (void *)variables->of_transactions.data;
    for (size_t i = variables->of_transactions.length / sizeof bit; i--;)
        if (bits[i].variable == bit.variable && bits[i].value == bit.value)
            return &bits[i];
    return NULL;
}

static bool change_of_transaction(struct flow_variables *variables, struct pool *pool,
                                  uint32_t variable, enum flow_operation operation)
{
    struct bytes *bits = &variables->of_transactions;
    struct entry bit = {variable, variables->transaction};
    struct entry *entry = find_of_transaction(variables, bit);
    if (!entry)
        return !bit.value || operation == FLOW_UNSET ||
               bytes_add(bits, pool, slice_of(&bit, sizeof bit));
    if (operation != FLOW_ASSIGN) {
        bits->length -= (uint32_t)sizeof bit;
        memmove(entry, entry + 1, bits->length - (size_t)((uint8_t *)entry - bits->data));
    }
    return true;
}

bool flow_variables_trim(struct flow_variables *variables)
{
    size_t most = MOST_TRANSACTION_BITS * sizeof(struct entry),
           length = variables->of_transactions.length;
    if (length >= most)
        bytes_drop_front(&variables->of_transactions, length - most / 2);
    return length >= most;
}

bool flow_variables_unlog(struct flow_variables *variables, struct pool *pool)
{
    return change_of_transaction(variables, pool, BIT_UNLOGGED, FLOW_ASSIGN);
}

bool flow_variables_unlogged(const struct flow_variables *variables, const struct message *message)
{
    return find_of_transaction(variables, (struct entry){BIT_UNLOGGED, transaction_key(message)});
}

static bool group_holds(const struct flow_step *step, const struct flow_variables *variables)
{
    bool found = !step->group->count && step->operation == FLOW_GROUP_LACKS;
    for (size_t i = 0; i < step->group->count; i++)
        found |=
            (find(variables, step->group->items[i]) != NULL) == (step->operation == FLOW_GROUP_HAS);
    return found != step->negated;
}

static bool change_group(const struct flow_step *step, struct flow_variables *variables,
                         struct pool *pool)
{
    if (!step->group) {
        size_t bits = position_of(variables, VARIABLE_INTEGER);
        if (bits)
            bytes_drop_front(&variables->entries, bits * sizeof(struct entry));
        return true;
    }
    bool all_done = true;
    for (size_t i = 0; step->operation != FLOW_GROUP_JOIN && i < step->group->count; i++) {
        struct entry *entry = find(variables, step->group->items[i]);
        if (entry)
            erase(variables, entry);
        else if (step->operation == FLOW_GROUP_TOGGLE)
            all_done &= insert(variables, pool, (struct entry){step->group->items[i], 0});
    }
    return all_done;
}

static bool holds(const struct flow_step *step, const struct flow_variables *variables)
{
    if (UNLIKELY(step->group))
        return group_holds(step, variables);
    if (UNLIKELY(step->of_transaction))
        return (find_of_transaction(
                    variables, (struct entry){step->variable, variables->transaction}) != NULL) ==
               (step->operation == FLOW_IS_SET);
    const struct entry *entry = find(variables, step->variable);
    if (!entry)
        return step->operation == FLOW_IS_NOT_SET;
    uint32_t operand = operand_of(step, variables);
    switch (step->operation) {
    case FLOW_EQUAL:
        return entry->value == operand;
    case FLOW_NOT_EQUAL:
        return entry->value != operand;
    case FLOW_LESS:
        return entry->value < operand;
    case FLOW_AT_MOST:
        return entry->value <= operand;
    case FLOW_GREATER:
        return entry->value > operand;
    case FLOW_AT_LEAST:
        return entry->value >= operand;
    default:
        return step->operation == FLOW_IS_SET;
    }
}

static bool perform(const struct flow_step *step, struct flow_variables *variables,
                    struct pool *pool)
{
    if (UNLIKELY(step->operation >= FLOW_GROUP_JOIN))
        return change_group(step, variables, pool);
    if (UNLIKELY(step->of_transaction))
        return change_of_transaction(variables, pool, step->variable, step->operation);
    uint32_t operand = operand_of(step, variables);
    struct entry *entry = find(variables, step->variable);
    if (!entry)
        return step->operation == FLOW_UNSET || step->operation == FLOW_SUBTRACT ||
               insert(variables, pool, (struct entry){step->variable, operand});
    if (step->operation == FLOW_ASSIGN)
        entry->value = operand;
    else if (step->operation == FLOW_ADD)
        entry->value += operand;
    else if (step->operation == FLOW_SUBTRACT)
        entry->value -= operand;
    else
        erase(variables, entry);
    return true;
}

bool flow_options_test(const struct flow_options *options)
{
    return options->conditions.count > 0;
}

bool flow_options_change(const struct flow_options *options)
{
    return options->actions.count > 0;
}

bool flow_options_only_set(const struct flow_options *options)
{
    for (size_t i = 0; i < options->actions.count; i++)
        if (options->actions.items[i].operation != FLOW_ASSIGN ||
            options->actions.items[i].variable & VARIABLE_INTEGER)
            return false;
    return !options->conditions.count;
}

bool flow_options_need_state(const struct flow_options *options)
{
    return !flow_options_allow(options, &(struct flow_variables){0});
}

size_t flow_options_obstacle(const struct flow_options *options,
                             const struct flow_variables *variables)
{
    bool met = false;
    for (uint32_t i = 0, first = 0; i < options->conditions.count; i++) {
        const struct flow_step *step = &options->conditions.items[i];
        met = met || holds(step, variables);
        if (step->or_next)
            continue;
        if (!met)
            return first;
        met = false;
        first = i + 1;
    }
    return SIZE_MAX;
}

bool flow_options_allow(const struct flow_options *options, const struct flow_variables *variables)
{
    return flow_options_obstacle(options, variables) == SIZE_MAX;
}

static enum variable_role role_of(const struct flow_step *step)
{
    enum flow_operation operation = step->operation;
    if (operation == FLOW_GROUP_HAS || operation == FLOW_GROUP_LACKS)
        return (operation == FLOW_GROUP_HAS) == step->negated ? VARIABLE_FORBIDDEN
                                                              : VARIABLE_NEEDED;
    if (operation < FLOW_ASSIGN)
        return operation == FLOW_IS_NOT_SET ? VARIABLE_FORBIDDEN : VARIABLE_NEEDED;
    return operation == FLOW_UNSET || operation == FLOW_SUBTRACT || operation == FLOW_GROUP_CLEAR
               ? VARIABLE_CLEARED
               : VARIABLE_SET;
}

bool flow_options_use(const struct flow_options *options, size_t index, struct variable_use *use)
{
    if (!options || index >= (size_t)options->conditions.count + options->actions.count)
        return false;
    const struct flow_step *step = index < options->conditions.count
                                       ? &options->conditions.items[index]
                                       : &options->actions.items[index - options->conditions.count];
    *use = (struct variable_use){step->variable & ~VARIABLE_INTEGER, role_of(step),
                                 step->variable & VARIABLE_INTEGER, step->or_next};
    return true;
}

bool flow_options_apply(const struct flow_options *options, struct flow_variables *variables,
                        struct pool *pool)
{
    bool all_done = true;
    for (uint32_t i = 0; i < options->actions.count; i++)
        all_done &= perform(&options->actions.items[i], variables, pool);
    return all_done;
}

void flow_variables_free(struct flow_variables *variables, struct pool *pool)
{
    bytes_free(&variables->entries, pool);
    bytes_free(&variables->of_transactions, pool);
}

bool flow_notes_variable(const struct flow_notes *notes, size_t index,
                         struct flow_variable *variable)
{
    if (index >= count_of(&notes->variables))
        return false;
    struct entry entry = entries_of(&notes->variables)[index];
    bool is_integer = entry.variable & VARIABLE_INTEGER;
    struct name_list names = is_integer ? notes->ruleset->flowints : notes->ruleset->flowbits;
    uint32_t number = entry.variable & ~VARIABLE_INTEGER;
    *variable = (struct flow_variable){
        number < names.count ? names.items[number] : (struct slice){0}, entry.value, is_integer};
    return true;
}

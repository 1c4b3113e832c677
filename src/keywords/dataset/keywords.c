/* dataset and datarep: testing and changing a set with the sticky buffer, and comparing its score.
 */
#include "../payload/step.h"
#include "parts.h"
#include "sounder/captures.h"

struct membership {
    struct step step;
    struct dataset *set;
    enum dataset_command command;
    struct slice context_key; /* empty if alerts get no context */
};

struct score_test {
    struct step step;
    struct dataset *set;
    int32_t least, most;
};

static struct dataset *parse_set(struct rule_builder *builder, struct slice name,
                                 struct slice options, struct slice *context_key)
{
    if (builder_buffer(builder) == BUFFER_PAYLOAD) {
        error_set(builder->error, "needs a sticky buffer before it");
        return NULL;
    }
    struct definition definition;
    if (!definition_parse(builder, options, &definition))
        return NULL;
    *context_key = definition.context_key;
    return dataset_find_or_load(builder, name, definition);
}

static void note_context(const struct membership *test, struct verifier *verifier,
                         struct slice value)
{
    const struct dataset *set = test->set;
    uint32_t member = names_find(&set->members, value);
    if (member != NAME_UNKNOWN)
        verifier_note(verifier, CAPTURE_ALERT_JSON, test->context_key,
                      set->objects.list.items[set->contexts.items[member]]);
}

/* With a set that rules change, this only finds the values that the merge is to try. */
static bool run(const void *data, struct verifier *verifier, struct attempt *attempt,
                struct place *place)
{
    const struct membership *test = data;
    const struct dataset *set = test->set;
    attempt->matched = (struct range){0, place_end(place)};
    if (!place->data.length)
        return false;
    if (set->changed_by_rules)
        return test->command == DATASET_IS_NOT_SET || dataset_takes(set->type, place->data);
    bool has = dataset_has(set, set->edits, place->data, &(int32_t){0});
    if (UNLIKELY(verifier->capturing) && test->context_key.length && has)
        note_context(test, verifier, place->data);
    return has == (test->command == DATASET_IS_SET);
}

static bool score_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                      struct place *place)
{
    (void)verifier;
    const struct score_test *test = data;
    attempt->matched = (struct range){0, place_end(place)};
    int32_t score = 0;
    return dataset_has(test->set, test->set->edits, place->data, &score) && test->least <= score &&
           score <= test->most;
}

static void analyse(const void *data, struct analysis *analysis)
{
    (void)data;
    analysis->traits.anchored = analysis->traits.needs_end = true;
}

static const struct op_type membership_type = {.run = run, .analyse = analyse, .cost = 2};
static const struct op_type score_type = {.run = score_run, .analyse = analyse, .cost = 2};

bool dataset_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const commands[] = {[DATASET_IS_SET] = "isset",
                                           [DATASET_IS_NOT_SET] = "isnotset",
                                           [DATASET_SET] = "set",
                                           [DATASET_UNSET] = "unset",
                                           NULL};
    struct slice word = slice_trim(slice_split(&value, ','));
    struct slice name = slice_trim(slice_split(&value, ','));
    uint8_t command = 0;
    if (!state_choice(builder, word, "the command", commands, &command))
        return false;
    struct membership *test = ARENA_NEW(builder->arena, struct membership);
    test->set = parse_set(builder, name, value, &test->context_key);
    test->command = command;
    if (!test->set)
        return false;
    if (command >= DATASET_SET && test->set->is_json)
        return error_set(builder->error, "a set in JSON cannot be added to or taken from");
    if (command >= DATASET_SET && test->set->unsaved_because)
        return error_set(builder->error, "%s", test->set->unsaved_because);
    if (test->context_key.length && !test->set->is_json)
        return error_set(builder->error, "context_key needs format json or ndjson");
    if (test->context_key.length && command == DATASET_IS_SET)
        builder->rule->effects |= EFFECT_CAPTURES;
    step_add(builder, &membership_type, &test->step);
    return true;
}

bool datarep_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const operators[] = {"<", "==", ">", NULL};
    enum { LESS, EQUAL, GREATER };
    struct slice name = slice_trim(slice_split(&value, ','));
    uint8_t relation = 0;
    int64_t score = 0;
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the operator", operators,
                      &relation) ||
        !value_number(builder, slice_split(&value, ','), 0, MOST_SCORE, &score))
        return false;
    struct slice context_key;
    struct dataset *set = parse_set(builder, name, value, &context_key);
    if (set && (set->is_json || context_key.length))
        return error_set(builder->error, "a set in JSON has no scores");
    if (!set || !dataset_read_scores(builder, set))
        return false;
    struct score_test *test = ARENA_NEW(builder->arena, struct score_test);
    test->set = set;
    test->least = relation == LESS ? 0 : (int32_t)score + (relation == GREATER);
    test->most = relation == GREATER ? MOST_SCORE : (int32_t)score - (relation == LESS);
    step_add(builder, &score_type, &test->step);
    return true;
}

/* One of a rule's dataset and datarep options. Start it zeroed. */
struct option_cursor {
    size_t section_index, next_op;
    const struct section *section;
    const struct step *step;
    const struct membership *test; /* NULL for datarep */
    struct dataset *set;
};

static bool next_option(const struct rule *rule, struct option_cursor *at)
{
    for (; at->section_index < rule->section_count; at->section_index++, at->next_op = 0) {
        at->section = &rule->sections[at->section_index];
        while (at->next_op < at->section->op_count) {
            const struct op *op = &at->section->ops[at->next_op++];
            if (op->type != &membership_type && op->type != &score_type)
                continue;
            at->step = op->data;
            bool scores = op->type == &score_type;
            at->test = scores ? NULL : op->data;
            at->set = scores ? ((const struct score_test *)op->data)->set : at->test->set;
            return true;
        }
    }
    return false;
}

static bool changes(const struct option_cursor *at)
{
    return at->test && at->test->command >= DATASET_SET;
}

static bool rule_changes(const struct rule *rule, const struct dataset *set)
{
    for (struct option_cursor at = {0}; next_option(rule, &at);)
        if (at.set == set && changes(&at))
            return true;
    return false;
}

/*
 * What keeps an option from waiting for the merge, or NULL. Its section is run again for that, by
 * itself, and after the flow has moved on.
 */
static const char *obstacle_to_waiting(const struct rule *rule, const struct option_cursor *at)
{
    if (!at->test)
        return "cannot use datarep on it";
    if (rule->action == ACTION_PASS)
        return "cannot be a pass rule";
    if (rule->flow_options && flow_options_change(rule->flow_options))
        return "cannot change flowbits or flowint: set an xbit instead";
    if (rule->effects & (EFFECT_BYPASS | EFFECT_UNLOGS))
        return "cannot have bypass or config";
    if (rule->flags & RULE_VARIABLES || at->step->decoded || at->section->optional)
        return "cannot have absent or base64_data, or values that byte_extract or byte_math pass "
               "on";
    return NULL;
}

bool dataset_finish(struct rule_builder *builder)
{
    const struct rule *rule = builder->rule;
    for (struct option_cursor at = {0}; next_option(rule, &at);) {
        const char *obstacle = obstacle_to_waiting(rule, &at);
        if (obstacle && (at.set->changed_by_rules || rule_changes(rule, at.set)))
            return error_set(builder->error,
                             "with `set` or `unset` on \"%s\", a rule that uses it %s",
                             at.set->name, obstacle);
        if (changes(&at) && at.set->pinner)
            return error_set(builder->error,
                             "rules cannot change the set \"%s\", since sid %u needs it at once",
                             at.set->name, at.set->pinner->sid);
    }
    for (struct option_cursor at = {0}; next_option(rule, &at);) {
        at.set->changed_by_rules |= changes(&at);
        if (obstacle_to_waiting(rule, &at))
            at.set->pinner = rule;
    }
    return true;
}

static void list_waiting_options(struct arena *arena, struct rule *rule)
{
    struct dataset_use *last = NULL;
    for (struct option_cursor at = {0}; next_option(rule, &at);) {
        if (!at.set->changed_by_rules || !at.test)
            continue;
        struct dataset_use *use = ARENA_NEW(arena, struct dataset_use);
        *use = (struct dataset_use){NULL, at.set, at.section, at.test->command};
        *(last ? &last->next : &shared_options_of(arena, rule)->datasets) = use;
        last = use;
    }
}

void dataset_complete(struct rule_builder *builder, struct ruleset *ruleset)
{
    ruleset->datasets = dataset_list_all(builder);
    for (size_t i = 0; ruleset->datasets && i < ruleset->count; i++)
        list_waiting_options(builder->arena, ruleset->rules[i]);
}

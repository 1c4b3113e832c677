/* From a rule set to a detector: a plan for each rule, then the groups. */
#include "detector.h"
#include "sounder/file.h"

#include <stdlib.h>

static buffer_set header_buffers(void)
{
    buffer_set headers = 0;
    for (enum buffer buffer = 0; buffer < BUFFER_SHARED_END; buffer++)
        headers |= buffer_table[buffer].flags & BUFFER_HEADER ? BUFFER_BIT(buffer) : 0;
    return headers;
}

static bool tests_only_addresses(const struct rule *rule)
{
    return !rule->buffers && !rule->test_count && !rule->facts && rule->apps == APPS_ANY &&
           !rule->services && rule->directions == DIRECTIONS_BOTH &&
           !(rule->flags & (RULE_FLOW_OPTION | RULE_PACKET_ONLY | RULE_STREAM_ONLY)) &&
           !(rule->flow_options && flow_options_test(rule->flow_options));
}

/* What Suricata calls an IP-only rule. With a negation in its addresses it runs on every packet. */
static bool runs_once(const struct rule *rule)
{
    return tests_only_addresses(rule) && !(rule->source && rule->source->negated) &&
           !(rule->destination && rule->destination->negated) &&
           (!rule->flow_options || flow_options_only_set(rule->flow_options));
}

struct ranked_rule {
    uint64_t rank;
    struct rule *rule;
};

static int by_rank(const void *a, const void *b)
{
    const struct ranked_rule *x = a, *y = b;
    return x->rank != y->rank ? (x->rank > y->rank) - (x->rank < y->rank)
                              : rule_compare_order(&x->rule, &y->rule);
}

/*
 * Rules that run once for each direction come first, so that the flowbits they set count on that
 * same packet.
 */
static void put_in_order_of_effect(const struct ruleset *ruleset, struct rule *rules[])
{
    struct ranked_rule *ranked = must_allocate(ruleset->count, sizeof *ranked);
    for (size_t i = 0; i < ruleset->count; i++) {
        struct rule *rule = ruleset->rules[i];
        ranked[i] = (struct ranked_rule){(uint64_t)!runs_once(rule) << 63 | rule_rank(rule), rule};
    }
    qsort(ranked, ruleset->count, sizeof *ranked, by_rank);
    for (size_t i = 0; i < ruleset->count; i++)
        rules[i] = ranked[i].rule;
    free(ranked);
}

static const uint8_t *cheapest_first(struct arena *arena, const struct rule *rule)
{
    enum { MOST_ORDERED = 16 };
    if (rule->section_count < 2 || rule->section_count > MOST_ORDERED ||
        rule->flags & RULE_VARIABLES)
        return NULL;
    uint8_t *order = arena_take(arena, rule->section_count);
    uint64_t costs[MOST_ORDERED];
    for (unsigned i = 0; i < rule->section_count; i++) {
        enum buffer buffer = rule->sections[i].buffer;
        bool is_long = buffer == BUFFER_PAYLOAD || buffer_table[buffer].flags & BUFFER_WINDOWED;
        costs[i] = ((uint64_t)section_traits(&rule->sections[i]).cost + 1) * (is_long ? 32 : 1);
        unsigned at = i;
        for (; at && costs[order[at - 1]] > costs[i]; at--)
            order[at] = order[at - 1];
        order[at] = (uint8_t)i;
    }
    return order;
}

static struct plan plan_rule(struct arena *arena, const struct rule *rule, buffer_set headers,
                             app_set firing_once)
{
    bool gated = rule->flow_options && flow_options_test(rule->flow_options), has_depth = false;
    unsigned flags = gated ? PLAN_GATED : 0;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        if (buffer_table[section->buffer].flags & BUFFER_WINDOWED)
            flags |= PLAN_REPEATS | (section_traits(section).needs_end ? PLAN_NEEDS_WINDOW : 0);
        if (section->buffer != BUFFER_PAYLOAD)
            continue;
        struct section_traits traits = section_traits(section);
        flags |= (traits.anchored ? PLAN_ANCHORED : 0) | (traits.needs_end ? PLAN_NEEDS_END : 0);
        has_depth |= traits.has_depth || traits.anchored;
    }
    bool packet_only = rule->flags & RULE_PACKET_ONLY || rule->buffers & headers;
    flags |= packet_only ? 0 : PLAN_ON_STREAM;
    flags |= packet_only || (has_depth && !(rule->flags & RULE_STREAM_ONLY)) ? PLAN_ON_PACKET : 0;

    enum rule_kind kind = runs_once(rule) ? KIND_ADDRESSES : KIND_HEADERS;
    if (rule->buffers & ~headers)
        kind = (rule->buffers & ~headers) == BUFFER_BIT(BUFFER_PAYLOAD) ? KIND_RAW : KIND_MESSAGE;
    if (kind == KIND_MESSAGE || (rule->apps != APPS_ANY && !packet_only) ||
        tests_only_addresses(rule))
        flags |= PLAN_WHOLE_FLOW;
    if (kind == KIND_MESSAGE && rule_is_retried(rule))
        flags |= PLAN_RETRIED | PLAN_REPEATS;
    if (kind == KIND_MESSAGE && (rule->flags & RULE_ABSENT || !(rule->apps & ~firing_once)))
        flags |= PLAN_REPEATS;
    if (rule->section_count > 1 && rule->buffers & BUFFER_BIT(BUFFER_APP_EVENT))
        flags |= PLAN_REPEATS;
    return (struct plan){.rule = rule,
                         .order = cheapest_first(arena, rule),
                         .kind = (uint8_t)kind,
                         .flags = (uint16_t)flags};
}

/* libmagic is slow, so it sees only the files of the rule's own protocols. */
static void need_section(struct detector *detector, const struct rule *rule, enum buffer buffer)
{
    if (buffer != BUFFER_FILE_MAGIC) {
        buffer_needs_add(&detector->buffers, buffer);
        return;
    }
    for (app_set apps = rule->apps & buffer_table[buffer].apps; apps; apps &= apps - 1)
        detector->buffers.by_app[__builtin_ctzll(apps)] |= BUFFER_BIT(buffer);
}

struct building {
    struct detector *detector;
    struct rule **rules;
    struct prefilter_builder prefilters;
    rule_array selected;
};

static bool waits_for_anomaly(const struct plan *plan)
{
    return plan->kind == KIND_HEADERS && plan->rule->flags & RULE_NEEDS_ANOMALY;
}

static void group_anomaly_rules(struct detector *detector)
{
    rule_array rules = {0};
    for (uint32_t number = 0; number < detector->rule_count; number++) {
        if (waits_for_anomaly(&detector->plans[number]))
            *ARRAY_PUSH(&rules) = number;
        detector->needs_audit |= (detector->plans[number].rule->flags & RULE_NEEDS_AUDIT) != 0;
    }
    detector->anomaly_rules = rule_list_keep(&detector->arena, &rules);
    free(rules.items);
}

/* The rules of one kind that travel in one of `directions`; over any transport for TRANSPORTS. */
static struct rule_list select_rules(struct building *building, enum rule_kind kind,
                                     unsigned directions, enum transport transport)
{
    building->selected.count = 0;
    for (uint32_t number = 0; number < building->detector->rule_count; number++) {
        const struct plan *plan = &building->detector->plans[number];
        if (plan->kind == kind && plan->rule->directions & directions && !waits_for_anomaly(plan) &&
            (transport == TRANSPORTS || rule_runs_over(plan->rule, transport)))
            *ARRAY_PUSH(&building->selected) = number;
    }
    return (struct rule_list){building->selected.items, building->selected.count};
}

static void group_header_rules(struct building *building, enum transport over,
                               enum direction direction)
{
    struct detector *detector = building->detector;
    rule_array rest = {0};
    detector->keyed_rules[over][direction] =
        keyed_rules_build(&detector->arena, building->rules,
                          select_rules(building, KIND_HEADERS, 1U << direction, over), &rest);
    detector->header_rules[over][direction] = header_rules_build(
        &detector->arena, building->rules, (struct rule_list){rest.items, rest.count});
    free(rest.items);
}

static void build_groups(struct building *building)
{
    struct detector *detector = building->detector;
    rule_array wide = {0};
    address_index_build(&detector->address_index, &detector->arena, building->rules,
                        select_rules(building, KIND_ADDRESSES, DIRECTIONS_BOTH, TRANSPORTS), &wide);
    detector->wide_address_rules = rule_list_keep(&detector->arena, &wide);
    free(wide.items);
    group_anomaly_rules(detector);
    detector->bare_packet_rules = bare_packet_rules_build(detector);

    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        unsigned directions = 1U << direction;
        buffer_groups_build(
            detector->buffer_groups[direction], &building->prefilters, building->rules,
            select_rules(building, KIND_MESSAGE, directions, TRANSPORTS), direction);
        for (enum transport over = 0; over < TRANSPORTS; over++) {
            group_header_rules(building, over, direction);
            if (over != OVER_NOTHING)
                raw_groups_build(&detector->raw_groups[over][direction], &building->prefilters,
                                 building->rules,
                                 select_rules(building, KIND_RAW, directions, over), direction);
        }
    }
}

struct numbered_rule {
    uint64_t fingerprint;
    uint32_t number;
};

static int by_fingerprint(const void *a, const void *b)
{
    const struct numbered_rule *x = a, *y = b;
    return (x->fingerprint > y->fingerprint) - (x->fingerprint < y->fingerprint);
}

static void take_fingerprints(struct detector *detector)
{
    struct numbered_rule *list = arena_take(&detector->arena, detector->rule_count * sizeof *list);
    for (uint32_t number = 0; number < detector->rule_count; number++) {
        struct plan *plan = &detector->plans[number];
        plan->fingerprint = hash_bytes(plan->rule->text, plan->flags);
        list[number] = (struct numbered_rule){plan->fingerprint, number};
    }
    qsort(list, detector->rule_count, sizeof *list, by_fingerprint);
    detector->by_fingerprint = list;
}

bool detector_find_rule(const struct detector *detector, uint64_t fingerprint, uint32_t *number)
{
    const struct numbered_rule key = {.fingerprint = fingerprint};
    const struct numbered_rule *found =
        bsearch(&key, detector->by_fingerprint, detector->rule_count, sizeof key, by_fingerprint);
    if (found)
        *number = found->number;
    return found != NULL;
}

struct detector *detector_new(const struct ruleset *ruleset, const struct compile_options *options,
                              struct error *error)
{
    struct detector *detector = must_allocate(1, sizeof *detector);
    size_t count = ruleset->count;
    detector->identity = hash_random_seed() | 1;
    detector->matcher = options->matcher;
    detector->rule_count = count;
    detector->ruleset = ruleset;
    detector->plans = must_allocate(count, sizeof *detector->plans);
    detector->fast_patterns = must_allocate(count, sizeof *detector->fast_patterns);

    struct building building = {
        .detector = detector,
        .rules = must_allocate(count, sizeof(struct rule *)),
        .prefilters = {.arena = &detector->arena,
                       .fast_patterns = detector->fast_patterns,
                       .frugal = !options->matcher->compiles_quickly},
    };
    put_in_order_of_effect(ruleset, building.rules);
    buffer_set headers = header_buffers();
    app_set firing_once = apps_with(TRAIT_FIRES_ONCE);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = building.rules[i];
        detector->plans[i] = plan_rule(&detector->arena, rule, headers, firing_once);
        detector->plans[i].number = (uint32_t)i;
        plan_long_match(&detector->plans[i], &detector->long_matches);
        for (size_t k = 0; k < rule->section_count; k++)
            need_section(detector, rule, rule->sections[k].buffer);
        for (enum buffer buffer = 0; rule->flags & RULE_ABSENT && buffer != BUFFER_NONE;
             buffer = buffer_next(buffer))
            if (absence_is_witnessed(rule, buffer))
                buffer_needs_add(&detector->buffers, buffer);
        if (rule->effects & EFFECT_STORES_FILES) {
            detector->storage.apps |= rule->apps;
            detector->storage.matches_late |= (rule->buffers & FILE_END_BUFFERS) != 0;
        }
        /* A protocol that the settings turn off is parsed for rules that can use no other. */
        if (!(rule->apps & (rule->apps - 1)))
            detector->apps |= rule->apps;
    }
    take_fingerprints(detector);
    screens_build(&detector->screens, &detector->arena, building.rules, count);
    fast_patterns_choose(building.rules, count, detector->fast_patterns);
    build_groups(&building);

    detector->tables = building.prefilters.tables.items;
    detector->table_count = building.prefilters.tables.count;
    prefilter_builder_finish(&building.prefilters);
    free(building.selected.items);
    free(building.rules);
    if (literal_tables_compile(options, detector->tables, detector->table_count, error))
        return detector;
    detector_free(detector);
    return NULL;
}

void detector_free(struct detector *detector)
{
    if (!detector)
        return;
    for (size_t i = 0; i < detector->table_count; i++)
        literal_table_release(detector->matcher, detector->tables[i]);
    free(detector->tables);
    free(detector->fast_patterns);
    free(detector->plans);
    arena_free(&detector->arena);
    free(detector);
}

struct storage_needs detector_storage(const struct detector *detector)
{
    return detector->storage;
}

const struct buffer_needs *detector_buffers(const struct detector *detector)
{
    return &detector->buffers;
}

const struct long_matches *detector_long_matches(const struct detector *detector)
{
    return &detector->long_matches;
}

const struct rule *detector_rule(const struct detector *detector, uint32_t number)
{
    return detector->plans[number].rule;
}

const struct address_set *detector_home_net(const struct detector *detector)
{
    return detector->ruleset->home_net;
}

const struct ruleset *detector_ruleset(const struct detector *detector)
{
    return detector->ruleset;
}

bool detector_needs_audit(const struct detector *detector)
{
    return detector->needs_audit;
}

app_set detector_apps(const struct detector *detector)
{
    return detector->apps;
}

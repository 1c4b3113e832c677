/* `rules check`: what loads, and yet cannot fire or is slow to look for. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis.h"
#include "sounder/verify.h"

enum {
    WEAK_RARITY = 12,
    MOST_LITERALS = 32,
    LONGEST_CHAIN = 16, /* of rules that wait for each other's flowbits */
};

enum concern { NEVER_FIRES, UNSET_BIT, BEYOND_REACH, NO_LITERAL, WEAK_LITERAL, CONCERNS };

static const struct {
    const char *name, *label, *heading;
} concerns[CONCERNS] = {
    [NEVER_FIRES] = {"never-fires", "Rule can never fire", "Can never fire"},
    [UNSET_BIT] = {"unset-bit", "Rule waits for what nothing sets",
                   "Wait for a flowbit, flowint or xbit that nothing sets"},
    [BEYOND_REACH] = {"beyond-reach", "Rule needs more than detect.reach keeps",
                      "Need more bytes at once than detect.reach keeps"},
    [NO_LITERAL] = {"no-literal", "Rule has no fast pattern",
                    "Have no literal, so they are verified on all that their header allows"},
    [WEAK_LITERAL] = {"weak-literal", "Rule has a weak fast pattern",
                      "Have a weak literal, which much traffic holds by chance"},
};

struct warning {
    const struct rule *rule;
    struct text detail; /* untrusted */
};

struct review {
    const struct loaded_rules *rules;
    ARRAY_OF(struct warning) warnings[CONCERNS];
    bool *dead; /* by place in the rule set */
    /* By name: how many rules set it that may fire. Flowbits come first, then flowints. */
    int *setters[2], *xbit_setters;
};

static struct text *warn(struct review *review, enum concern concern, const struct rule *rule)
{
    struct warning *warning = ARRAY_PUSH(&review->warnings[concern]);
    *warning = (struct warning){.rule = rule};
    return &warning->detail;
}

static const char *flaw_of_section(const struct rule *rule, const struct section *section)
{
    struct section_traits traits = section_traits(section);
    if (traits.least_length > traits.most_length)
        return "its options need more bytes than its bsize allows";
    if (section->buffer == BUFFER_PAYLOAD && !section->transforms &&
        traits.least_length > rule->filter.most_payload)
        return "its options need more bytes than its dsize allows";
    struct required_literal literals[MOST_LITERALS];
    size_t count = section_literals(section, literals, MOST_LITERALS);
    for (size_t i = 0; i < count; i++)
        if (literals[i].least_start + literals[i].bytes.length > literals[i].most_end)
            return "a content does not fit within its limits";
    return NULL;
}

/* Whether a condition stands by itself, and is not one of several joined by `|`. */
static bool is_required(const struct flow_options *options, size_t index, struct variable_use use)
{
    struct variable_use previous;
    return !use.or_next &&
           !(index && flow_options_use(options, index - 1, &previous) && previous.or_next);
}

static bool contradicts_itself(const struct flow_options *options)
{
    struct variable_use one, other;
    for (size_t i = 0; flow_options_use(options, i, &one); i++)
        for (size_t j = 0; one.role == VARIABLE_NEEDED && flow_options_use(options, j, &other); j++)
            if (other.role == VARIABLE_FORBIDDEN && one.name == other.name &&
                one.is_integer == other.is_integer && is_required(options, i, one) &&
                is_required(options, j, other))
                return true;
    return false;
}

static bool allows_version(const struct rule *rule, unsigned ip_version)
{
    return (!rule->ip_version || rule->ip_version == ip_version) &&
           (!rule->source || rule->source->counts[ip_version == 6]) &&
           (!rule->destination || rule->destination->counts[ip_version == 6]);
}

static const char *flaw_of(const struct rule *rule)
{
    if (rule->never_fires)
        return rule->never_fires;
    if (!allows_version(rule, 4) && !allows_version(rule, 6))
        return "its source and its destination have no IP version in common";
    if ((rule->source_ports || rule->destination_ports) && rule->protocol != ANY_PROTOCOL &&
        !carries_ports(rule->protocol))
        return "it names ports, and its protocol has none";
    if (rule->filter.least_payload > rule->filter.most_payload ||
        rule->filter.least_icmp_type > rule->filter.most_icmp_type)
        return "its tests of the packet contradict each other";
    if (contradicts_itself(rule->flow_options))
        return "it needs a flowbit or flowint to be both set and not set";
    const char *flaw = NULL;
    for (size_t i = 0; !flaw && i < rule->section_count; i++)
        flaw = flaw_of_section(rule, &rule->sections[i]);
    return flaw;
}

static void count_setters(struct review *review, const struct rule *rule, int change)
{
    struct variable_use use;
    for (size_t i = 0; flow_options_use(rule->flow_options, i, &use); i++)
        if (use.role == VARIABLE_SET)
            review->setters[use.is_integer][use.name] += change;
    for (const struct host_bit *bit = host_bits_of(rule); bit; bit = bit->next)
        if (host_bit_is_set_by(bit))
            review->xbit_setters[bit->name] += change;
}

/* Warns if the rule needs what no other rule sets. */
static bool waits_in_vain(struct review *review, const struct rule *rule)
{
    const struct state_names *names = review->rules->names;
    struct variable_use use;
    bool possible = false;
    for (size_t i = 0; flow_options_use(rule->flow_options, i, &use) && use.role < VARIABLE_SET;
         i++) {
        possible |= use.role == VARIABLE_FORBIDDEN || review->setters[use.is_integer][use.name];
        if (!use.or_next && !possible) {
            text_format(warn(review, UNSET_BIT, rule), "%s %.*s", variable_kind(use),
                        SLICE_FORMAT(variable_name(names, use)));
            return true;
        }
        possible &= use.or_next;
    }
    for (const struct host_bit *bit = host_bits_of(rule); bit; bit = bit->next) {
        if (bit->command == BIT_IS_SET && !review->xbit_setters[bit->name]) {
            text_format(warn(review, UNSET_BIT, rule), "xbit %.*s",
                        SLICE_FORMAT(names->xbits.list.items[bit->name]));
            return true;
        }
    }
    return false;
}

/* A rule that cannot fire sets nothing, which may leave others waiting in turn. */
static void find_dead_rules(struct review *review)
{
    const struct ruleset *ruleset = review->rules->ruleset;
    for (size_t i = 0; i < ruleset->count; i++) {
        const char *flaw = flaw_of(ruleset->rules[i]);
        review->dead[i] = flaw != NULL;
        if (flaw)
            text_add_string(warn(review, NEVER_FIRES, ruleset->rules[i]), flaw);
        else
            count_setters(review, ruleset->rules[i], 1);
    }
    size_t known = SIZE_MAX;
    for (size_t round = 0; round < LONGEST_CHAIN && known != review->warnings[UNSET_BIT].count;
         round++) {
        known = review->warnings[UNSET_BIT].count;
        for (size_t i = 0; i < ruleset->count; i++) {
            if (review->dead[i])
                continue;
            count_setters(review, ruleset->rules[i], -1);
            review->dead[i] = waits_in_vain(review, ruleset->rules[i]);
            count_setters(review, ruleset->rules[i], !review->dead[i]);
        }
    }
}

/* Keywords such as tls.version test a short value of their own, which needs no literal. */
static bool searches_bytes(const struct rule *rule)
{
    for (size_t i = 0; i < rule->section_count; i++)
        if (!(buffer_table[rule->sections[i].buffer].flags & (BUFFER_INTERNAL | BUFFER_HEADER)))
            return true;
    return false;
}

static void review_literal(struct review *review, uint32_t number)
{
    const struct rule *rule = detector_rule(review->rules->detector, number);
    struct rule_description description = detector_describe(review->rules->detector, number);
    if (description.search == SEARCH_NONE && searches_bytes(rule)) {
        text_add_string(warn(review, NO_LITERAL, rule), "add a content that every match has");
    } else if (description.search == SEARCH_ANYWHERE && description.rarity < WEAK_RARITY) {
        struct text *detail = warn(review, WEAK_LITERAL, rule);
        add_content(detail, description.literal);
        text_format(detail, " in %s", buffer_table[description.section->buffer].name);
    }
}

static void review_reach(struct review *review, const struct rule *rule)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        struct match_span span = section_span(section);
        if (section->buffer == BUFFER_PAYLOAD ||
            buffer_table[section->buffer].flags & BUFFER_WINDOWED)
            needed = MAX_OF(needed, span.most == UNBOUNDED ? span.least : span.most);
    }
    if (needed > review->rules->reach)
        text_format(warn(review, BEYOND_REACH, rule),
                    "its match can span %" PRIu64 " bytes, and the reach is %" PRIu64, needed,
                    review->rules->reach);
}

static void print_heading(struct text *out, enum presentation presentation, enum ink ink,
                          const char *heading, size_t count)
{
    add_inked(out, presentation, ink, heading);
    text_format(out, " (%zu)\n", count);
}

static void print_rest(struct text *out, size_t count, size_t most_listed)
{
    if (count > most_listed)
        text_format(out, "  and %zu more; --all lists them\n", count - most_listed);
    text_add_char(out, '\n');
}

static void print_line(struct text *out, struct text *line)
{
    text_add_string(out, "  ");
    text_add_printable(out, text_slice(line));
    text_add_char(out, '\n');
    line->length = 0;
}

static void print_review(const struct review *review, size_t most_listed,
                         enum presentation presentation, struct text *out)
{
    const struct ruleset *ruleset = review->rules->ruleset;
    struct text line = {0};
    size_t warnings = 0;
    if (ruleset->problem_count) {
        print_heading(out, presentation, INK_BAD, "Errors: not loaded", ruleset->problem_count);
        for (size_t i = 0; i < MIN_OF(ruleset->problem_count, most_listed); i++) {
            const struct rule_problem *problem = &ruleset->problems[i];
            text_format(&line, "%s:%u:%u: %s", problem->file, problem->line, problem->column,
                        problem->cause);
            print_line(out, &line);
        }
        print_rest(out, ruleset->problem_count, most_listed);
    }
    for (enum concern concern = 0; concern < CONCERNS; concern++) {
        size_t count = review->warnings[concern].count;
        if (!count)
            continue;
        warnings += count;
        print_heading(out, presentation, INK_NOTABLE, concerns[concern].heading, count);
        for (size_t i = 0; i < MIN_OF(count, most_listed); i++) {
            const struct warning *warning = &review->warnings[concern].items[i];
            text_format(&line, "%s:%u: sid %u: %.*s", warning->rule->file, warning->rule->line,
                        warning->rule->sid, SLICE_FORMAT(text_slice(&warning->detail)));
            print_line(out, &line);
        }
        print_rest(out, count, most_listed);
    }
    add_count(out, ruleset->count, "rule");
    text_add_string(out, " loaded, ");
    if (ruleset->unmet_count)
        text_format(out, "%zu left out by `requires`, ", ruleset->unmet_count);
    add_count(out, ruleset->problem_count, "error");
    text_add_string(out, ", ");
    add_count(out, warnings, "warning");
    text_add_string(out, ".\n");
    text_free(&line);
}

static void json_review(const struct review *review, struct text *json)
{
    const struct ruleset *ruleset = review->rules->ruleset;
    json_open_object(json, NULL);
    json_number(json, "loaded", ruleset->count);
    json_number(json, "unmet", ruleset->unmet_count);
    json_number(json, "list_lines_skipped", ruleset->list_lines_skipped);
    json_open_array(json, "errors");
    for (size_t i = 0; i < ruleset->problem_count; i++) {
        json_open_object(json, NULL);
        json_string(json, "file", ruleset->problems[i].file);
        json_number(json, "line", ruleset->problems[i].line);
        json_number(json, "column", ruleset->problems[i].column);
        json_string(json, "detail", ruleset->problems[i].cause);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "warnings");
    for (enum concern concern = 0; concern < CONCERNS; concern++) {
        for (size_t i = 0; i < review->warnings[concern].count; i++) {
            const struct warning *warning = &review->warnings[concern].items[i];
            json_open_object(json, NULL);
            json_string(json, "kind", concerns[concern].name);
            json_rule_name(json, warning->rule);
            json_bytes(json, "detail", text_slice(&warning->detail));
            json_close_object(json);
        }
    }
    json_close_array(json);
    json_close_object(json);
    text_add_char(json, '\n');
}

int rules_compare_places(const struct rule *a, const struct rule *b)
{
    int order = strcmp(a->file, b->file);
    if (!order)
        order = (a->line > b->line) - (a->line < b->line);
    uint64_t first = (uint64_t)a->gid << 32 | a->sid, second = (uint64_t)b->gid << 32 | b->sid;
    return order ? order : (first > second) - (first < second);
}

static int by_place(const void *a, const void *b)
{
    return rules_compare_places(((const struct warning *)a)->rule,
                                ((const struct warning *)b)->rule);
}

static struct review review_of(const struct loaded_rules *rules)
{
    struct review review = {
        .rules = rules,
        .dead = must_allocate(rules->ruleset->count + 1, sizeof(bool)),
        .setters = {must_allocate(rules->names->flowbits.list.count + 1, sizeof(int)),
                    must_allocate(rules->names->flowints.list.count + 1, sizeof(int))},
        .xbit_setters = must_allocate(rules->names->xbits.list.count + 1, sizeof(int)),
    };
    find_dead_rules(&review);
    for (uint32_t number = 0; number < rules->ruleset->count; number++) {
        review_reach(&review, detector_rule(rules->detector, number));
        review_literal(&review, number);
    }
    for (enum concern concern = 0; concern < CONCERNS; concern++)
        if (review.warnings[concern].count)
            qsort(review.warnings[concern].items, review.warnings[concern].count,
                  sizeof(struct warning), by_place);
    return review;
}

static void review_free(struct review *review)
{
    for (enum concern concern = 0; concern < CONCERNS; concern++) {
        for (size_t i = 0; i < review->warnings[concern].count; i++)
            text_free(&review->warnings[concern].items[i].detail);
        free(review->warnings[concern].items);
    }
    free(review->xbit_setters);
    free(review->setters[0]);
    free(review->setters[1]);
    free(review->dead);
}

void rules_review(const struct loaded_rules *rules, size_t most_listed,
                  enum presentation presentation, struct text *out)
{
    struct review review = review_of(rules);
    if (presentation == AS_JSON)
        json_review(&review, out);
    else
        print_review(&review, most_listed, presentation, out);
    review_free(&review);
}

void rules_visit_warnings(const struct loaded_rules *rules, warning_visitor *visit, void *context)
{
    struct review review = review_of(rules);
    for (enum concern concern = 0; concern < CONCERNS; concern++) {
        for (size_t i = 0; i < review.warnings[concern].count; i++) {
            const struct warning *warning = &review.warnings[concern].items[i];
            visit(context, warning->rule, concerns[concern].label, text_slice(&warning->detail));
        }
    }
    review_free(&review);
}

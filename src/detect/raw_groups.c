/*
 * Groups of raw rules, by application protocol and server port. A byte is scanned against one
 * table, so each group also holds the rules for any port. That makes groups costly to compile, and
 * only the ports and protocols that take many literals out of the others' tables get their own.
 */
#include <stdlib.h>

#include "detector.h"
#include "sounder/proto.h"

enum {
    PORTS = 1 << 16,
    WIDEST_NAMED_SET = 512,
    /* The class of all ports that only a few rules name. Class 0 is spared their literals. */
    SELDOM_NAMED = PORT_CLASSES - 1,
    FEWEST_RULES_FOR_A_CLASS = 12,
    FEWEST_RULES_FOR_A_PROTOCOL = 100
};

typedef uint32_t class_set;
#define ALL_CLASSES UINT32_MAX

static class_set class_bit(unsigned number)
{
    return (class_set)1 << number;
}

static bool is_narrow(const struct port_set *set)
{
    size_t ports = 0;
    for (uint32_t i = 0; set && i < set->count; i++)
        ports += (size_t)(set->ranges[i].last - set->ranges[i].first) + 1;
    return set && ports <= WIDEST_NAMED_SET;
}

struct port_use {
    uint64_t rules; /* a hash of which ones name it: ports that agree share a class */
    uint32_t count;
};

static void classify_ports(uint8_t classes[PORTS], struct rule *const rules[],
                           const struct fast_pattern *fast_patterns, struct rule_list list,
                           enum direction direction)
{
    struct port_use *uses = must_allocate(PORTS, sizeof *uses);
    rule_array named = {0};
    for (size_t i = 0; i < list.count; i++) {
        const struct port_set *set = rule_server_ports(rules[list.rules[i]], direction);
        if (!is_narrow(set) || fast_patterns[list.rules[i]].kind != FAST_PATTERN_FLOATING)
            continue;
        for (const struct port_range *range = set->ranges; range < set->ranges + set->count;
             range++)
            for (uint32_t port = range->first; port <= range->last; port++) {
                uses[port].rules += hash_mix(i + 1, 0x9e3779b97f4a7c15U);
                if (++uses[port].count == FEWEST_RULES_FOR_A_CLASS)
                    *ARRAY_PUSH(&named) = port;
            }
    }
    for (unsigned number = 1; number < SELDOM_NAMED; number++) {
        const struct port_use *busiest = NULL;
        for (size_t i = 0; i < named.count; i++)
            if (!classes[named.items[i]] &&
                (!busiest || uses[named.items[i]].count > busiest->count))
                busiest = &uses[named.items[i]];
        for (size_t i = 0; busiest && i < named.count; i++)
            if (uses[named.items[i]].rules == busiest->rules)
                classes[named.items[i]] = (uint8_t)number;
    }
    for (uint32_t port = 0; port < PORTS; port++)
        if (uses[port].count && !classes[port])
            classes[port] = SELDOM_NAMED;
    free(named.items);
    free(uses);
}

/* `classed` lists the ports whose class is not 0. */
static class_set classes_of(const struct port_set *set, const uint8_t classes[PORTS],
                            const rule_array *classed)
{
    if (!set)
        return ALL_CLASSES;
    class_set found = 0;
    if (is_narrow(set)) {
        for (const struct port_range *range = set->ranges; range < set->ranges + set->count;
             range++)
            for (uint32_t port = range->first; port <= range->last; port++)
                found |= class_bit(classes[port]);
        return found;
    }
    for (size_t i = 0; i < classed->count; i++)
        if (port_set_has(set, (uint16_t)classed->items[i]))
            found |= class_bit(classes[classed->items[i]]);
    return found | 1;
}

enum { EVERY_APP = APP_COUNT };

struct grouping {
    struct prefilter_builder *builder;
    struct rule *const *rules;
    struct rule_list list;
    class_set *classes; /* by place in the list */
    rule_array members;
};

static bool is_in_group(const struct rule *rule, enum app app, bool on_its_ports)
{
    if (!(rule->apps & APP_BIT(app)))
        return false;
    if (rule->services & APP_BIT(app))
        return true;
    return on_its_ports &&
           (!rule->services || app <= APP_FAILED || rule->flags & RULE_ANY_SERVICE_BY_PORT);
}

static const struct prefilter *group_for(struct grouping *grouping, unsigned app, class_set classes)
{
    grouping->members.count = 0;
    for (size_t i = 0; i < grouping->list.count; i++) {
        uint32_t number = grouping->list.rules[i];
        if (app == EVERY_APP ||
            is_in_group(grouping->rules[number], app, grouping->classes[i] & classes))
            *ARRAY_PUSH(&grouping->members) = number;
    }
    return prefilter_for(grouping->builder,
                         (struct rule_list){grouping->members.items, grouping->members.count});
}

/* How many rules tell this protocol's flows from those of an unknown one. */
static size_t own_rules(const struct grouping *grouping, enum app app)
{
    size_t count = 0;
    for (size_t i = 0; i < grouping->list.count; i++) {
        const struct rule *rule = grouping->rules[grouping->list.rules[i]];
        count += rule->services & APP_BIT(app) ||
                 !(rule->apps & APP_BIT(app)) != !(rule->apps & APP_BIT(APP_UNKNOWN));
    }
    return count;
}

static void group_app(struct raw_groups *groups, struct grouping *grouping, enum app app,
                      class_set used)
{
    size_t own = own_rules(grouping, app);
    if (app != APP_UNKNOWN && !own) {
        memcpy(groups->groups[app], groups->groups[APP_UNKNOWN], sizeof groups->groups[app]);
        return;
    }
    /*
     * A protocol on another one's port is rare, so those cases share one wide group. Where tables
     * are slow to compile, all protocols share that group, and those with few rules of their own
     * use no other.
     */
    bool frugal = grouping->builder->frugal;
    const struct protocol *protocol = protocol_table[app];
    class_set exact =
        protocol ? class_bit(0) | class_bit(groups->port_classes[protocol->usual_port]) : used;
    if (protocol && frugal && own < FEWEST_RULES_FOR_A_PROTOCOL)
        exact = 0;
    const struct prefilter *wide =
        used & ~exact ? group_for(grouping, frugal ? EVERY_APP : app, used & ~exact) : NULL;
    for (unsigned number = 0; number < PORT_CLASSES; number++)
        groups->groups[app][number] =
            exact >> number & 1 ? group_for(grouping, app, class_bit(number)) : wide;
}

void raw_groups_build(struct raw_groups *groups, struct prefilter_builder *builder,
                      struct rule *const rules[], struct rule_list list, enum direction direction)
{
    if (!list.count)
        return;
    classify_ports(groups->port_classes, rules, builder->fast_patterns, list, direction);
    rule_array classed = {0};
    class_set used = 1;
    for (uint32_t port = 0; port < PORTS; port++) {
        if (groups->port_classes[port])
            *ARRAY_PUSH(&classed) = port;
        used |= class_bit(groups->port_classes[port]);
    }
    struct grouping grouping = {
        builder, rules, list, must_allocate(list.count, sizeof(class_set)), {0}};
    for (size_t i = 0; i < list.count; i++)
        grouping.classes[i] = classes_of(rule_server_ports(rules[list.rules[i]], direction),
                                         groups->port_classes, &classed);

    for (enum app app = 0; app <= APP_FAILED || (app < APP_COUNT && protocol_table[app]); app++)
        group_app(groups, &grouping, app, used);
    free(grouping.members.items);
    free(grouping.classes);
    free(classed.items);
}

#include "screen.h"

enum { WIDEST_SCREENED_RANGE = 64, COUNTED_SETS = 32 };

static uint32_t port_bits(const struct port_set *set)
{
    uint32_t bits = set ? 0 : UINT32_MAX;
    for (uint32_t i = 0; bits != UINT32_MAX && i < set->count; i++) {
        struct port_range range = set->ranges[i];
        if (range.last - range.first > WIDEST_SCREENED_RANGE)
            return UINT32_MAX;
        for (uint32_t port = range.first; port <= range.last; port++)
            bits |= screen_port_bit(port);
    }
    return bits;
}

struct set_use {
    const struct address_set *set;
    size_t uses;
};

/* A new set takes over the count of the least used one, so the common ones always stay. */
static void count_use(struct set_use tallies[COUNTED_SETS], const struct address_set *set)
{
    size_t at = 0;
    while (at < COUNTED_SETS - 1 && tallies[at].set != set)
        at++;
    struct set_use counted = {set, tallies[at].uses + 1};
    for (; at && tallies[at - 1].uses < counted.uses; at--)
        tallies[at] = tallies[at - 1];
    tallies[at] = counted;
}

static struct screen screen_for(const struct screens *screens, const struct rule *rule)
{
    bool one_way = !(rule->flags & RULE_BOTH_WAYS), by_port = one_way && !rule->services;
    struct screen screen = {
        .source_ports = port_bits(by_port ? rule->source_ports : NULL),
        .destination_ports = port_bits(by_port ? rule->destination_ports : NULL),
        .least_payload = (uint16_t)MIN_OF(rule->filter.least_payload, UINT16_MAX),
        .most_payload = (uint16_t)MIN_OF(rule->filter.most_payload, UINT16_MAX),
        .facts = rule->facts,
    };
    for (unsigned i = 0; one_way && i < COMMON_SETS && screens->common[i]; i++)
        screen.sets |= (uint8_t)((rule->source == screens->common[i]) << i |
                                 (rule->destination == screens->common[i]) << (COMMON_SETS + i));
    return screen;
}

void screens_build(struct screens *screens, struct arena *arena, struct rule *const rules[],
                   size_t count)
{
    struct set_use tallies[COUNTED_SETS] = {{0}};
    for (size_t i = 0; i < count; i++) {
        if (rules[i]->source)
            count_use(tallies, rules[i]->source);
        if (rules[i]->destination)
            count_use(tallies, rules[i]->destination);
    }
    for (size_t i = 0; i < COMMON_SETS; i++)
        screens->common[i] = tallies[i].set;
    struct screen *by_rule = arena_take(arena, count * sizeof *by_rule);
    for (size_t i = 0; i < count; i++)
        by_rule[i] = screen_for(screens, rules[i]);
    screens->by_rule = by_rule;
}

void screening_try_sets(struct screening *screening, const struct screens *screens, unsigned sets)
{
    const struct flow_key *key = screening->sighting->key;
    screening->sets_tried |= (uint8_t)sets;
    for (; sets; sets &= sets - 1) {
        unsigned bit = (unsigned)__builtin_ctz(sets);
        unsigned side = screening->sighting->side ^ bit / COMMON_SETS;
        if (!address_set_has(screens->common[bit % COMMON_SETS], key->addresses[side],
                             key->ip_version))
            screening->sets_failed |= (uint8_t)(1U << bit);
    }
}

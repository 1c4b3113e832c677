/* The order in which rules that match together take effect. It is Suricata's. */
#include "options.h"

/* 0 for a rule that only sets, then one that sets and reads, one that reads, and the rest. */
static uint32_t rank_of_use(bool sets, bool reads)
{
    return sets ? reads : reads ? 2 : 3;
}

static bool uses_kind(const struct flow_steps *steps, uint32_t kind)
{
    for (uint32_t i = 0; i < steps->count; i++)
        if ((steps->items[i].variable & VARIABLE_INTEGER) == kind)
            return true;
    return false;
}

static uint32_t flow_rank(const struct flow_options *options, uint32_t kind)
{
    return rank_of_use(options && uses_kind(&options->actions, kind),
                       options && uses_kind(&options->conditions, kind));
}

static uint32_t host_rank(const struct shared_options *options, bool of_pairs)
{
    bool sets = false, reads = false;
    for (const struct host_bit *bit = options ? options->bits : NULL; bit; bit = bit->next) {
        if ((bit->track == TRACK_PAIR) != of_pairs)
            continue;
        sets |= bit->command < BIT_IS_SET;
        reads |= bit->command >= BIT_IS_SET;
    }
    return rank_of_use(sets, reads);
}

static uint32_t rank_of(const struct rule *rule)
{
    return (uint32_t)rule->action << 8 | flow_rank(rule->flow_options, 0) << 6 |
           flow_rank(rule->flow_options, VARIABLE_INTEGER) << 4 |
           host_rank(rule->shared_options, false) << 2 | host_rank(rule->shared_options, true);
}

uint64_t rule_rank(const struct rule *rule)
{
    /* A field that is too large to fit fills the rest, which leaves the order to the comparison. */
    uint64_t rest = rule->priority >= UINT8_MAX ? ((uint64_t)1 << 48) - 1
                    : rule->gid >= UINT8_MAX
                        ? (((uint64_t)rule->priority + 1) << 40) - 1
                        : (uint64_t)rule->priority << 40 | (uint64_t)rule->gid << 32 | rule->sid;
    return (uint64_t)rank_of(rule) << 48 | rest;
}

int rule_compare_order(const void *a, const void *b)
{
    const struct rule *x = *(const struct rule *const *)a, *y = *(const struct rule *const *)b;
    const uint32_t keys[][2] = {
        {rank_of(x), rank_of(y)}, {x->priority, y->priority}, {x->gid, y->gid},
        {x->sid, y->sid},         {x->rev, y->rev},           {x->line, y->line},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return x->file && y->file ? strcmp(x->file, y->file) : 0;
}

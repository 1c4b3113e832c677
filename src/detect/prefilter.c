#include "prefilter.h"

#include <stdlib.h>

struct rule_list rule_list_keep(struct arena *arena, const rule_array *array)
{
    return (struct rule_list){arena_copy(arena, array->items, array->count * sizeof *array->items),
                              array->count};
}

struct floating_fast_pattern {
    const struct literal *literal;
    uint32_t rule;
};

static int by_literal(const void *a, const void *b)
{
    const struct floating_fast_pattern *x = a, *y = b;
    int order = memcmp(x->literal, y->literal, sizeof *x->literal);
    return order ? order : (x->rule > y->rule) - (x->rule < y->rule);
}

static const struct literal_table *table_for(struct prefilter_builder *builder,
                                             const struct literal *literals, size_t count)
{
    size_t size = count * sizeof *literals;
    uint32_t number = names_intern(&builder->literal_lists, slice_of(literals, size));
    if (number == builder->tables.count) {
        struct literal_table *table = ARENA_NEW(builder->arena, struct literal_table);
        table->literals = arena_copy(builder->arena, literals, size);
        table->count = count;
        *ARRAY_PUSH(&builder->tables) = table;
    }
    return builder->tables.items[number];
}

/* Literals are sorted, so that a table depends on its set alone and the cache finds it again. */
static void build_floating(struct prefilter *prefilter, struct prefilter_builder *builder,
                           struct rule_list list)
{
    ARRAY_OF(struct floating_fast_pattern) fast_patterns = {0};
    for (size_t i = 0; i < list.count; i++) {
        const struct fast_pattern *fast = &builder->fast_patterns[list.rules[i]];
        if (fast->kind == FAST_PATTERN_FLOATING)
            *ARRAY_PUSH(&fast_patterns) =
                (struct floating_fast_pattern){&fast->literal, list.rules[i]};
    }
    if (!fast_patterns.count)
        return;
    qsort(fast_patterns.items, fast_patterns.count, sizeof *fast_patterns.items, by_literal);

    ARRAY_OF(struct literal) literals = {0};
    rule_array runs = {0}, rules = {0};
    for (uint32_t i = 0; i < fast_patterns.count; i++) {
        const struct literal *literal = fast_patterns.items[i].literal;
        if (!i || memcmp(literal, fast_patterns.items[i - 1].literal, sizeof *literal) != 0) {
            *ARRAY_PUSH(&literals) = *literal;
            *ARRAY_PUSH(&runs) = i;
        }
        *ARRAY_PUSH(&rules) = fast_patterns.items[i].rule;
    }
    *ARRAY_PUSH(&runs) = (uint32_t)fast_patterns.count;
    prefilter->floating = table_for(builder, literals.items, literals.count);
    prefilter->runs = rule_list_keep(builder->arena, &runs).rules;
    prefilter->floating_rules = rule_list_keep(builder->arena, &rules).rules;
    free(rules.items);
    free(runs.items);
    free(literals.items);
    free(fast_patterns.items);
}

const struct prefilter *prefilter_for(struct prefilter_builder *builder, struct rule_list list)
{
    if (!list.count)
        return NULL;
    uint32_t number =
        names_intern(&builder->rule_lists, slice_of(list.rules, list.count * sizeof *list.rules));
    if (number < builder->prefilters.count)
        return builder->prefilters.items[number];

    struct prefilter *prefilter = ARENA_NEW(builder->arena, struct prefilter);
    rule_array always = {0};
    for (size_t i = 0; i < list.count; i++)
        if (builder->fast_patterns[list.rules[i]].kind == FAST_PATTERN_NONE)
            *ARRAY_PUSH(&always) = list.rules[i];
    prefilter->always = rule_list_keep(builder->arena, &always);
    free(always.items);
    anchors_build(&prefilter->anchors, builder->arena, builder->fast_patterns, list);
    suffixes_build(&prefilter->suffixes, builder->arena, builder->fast_patterns, list);
    build_floating(prefilter, builder, list);
    *ARRAY_PUSH(&builder->prefilters) = prefilter;
    return prefilter;
}

void prefilter_builder_finish(struct prefilter_builder *builder)
{
    names_free(&builder->rule_lists);
    names_free(&builder->literal_lists);
    free(builder->prefilters.items);
}

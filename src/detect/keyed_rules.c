/*
 * Where many rules without a literal ask for a value or a range of one field, the packet's value
 * finds them. They are sorted by their least value, and read as a tree whose root is in the middle.
 */
#include <stdlib.h>

#include "detector.h"

enum { FEWEST_FOR_AN_INDEX = 16 }; /* fewer cost less than reading the field of every packet */

struct keyed_rule {
    field_reader *field;
    uint32_t least, most, rule;
    uint32_t most_below; /* of the tree whose root it is */
};

static int by_field_and_key(const void *a, const void *b)
{
    const struct keyed_rule *x = a, *y = b;
    uintptr_t first = (uintptr_t)x->field, second = (uintptr_t)y->field;
    return first != second ? (first > second) - (first < second)
                           : (x->least > y->least) - (x->least < y->least);
}

static uint32_t mark_trees(struct keyed_rule *entries, size_t count)
{
    if (!count)
        return 0;
    struct keyed_rule *root = &entries[count / 2];
    uint32_t left = mark_trees(entries, count / 2),
             right = mark_trees(root + 1, count - count / 2 - 1);
    root->most_below = MAX_OF(MAX_OF(left, right), root->most);
    return root->most_below;
}

/* A range may allow most packets, so a rule that also tests flags or ports is left to those. */
static bool is_best_found_by_key(const struct rule *rule)
{
    return rule->filter.least_key == rule->filter.most_key ||
           (!rule->filter.tcp_flags_mask && !rule->destination_ports);
}

const struct keyed_rules *keyed_rules_build(struct arena *arena, struct rule *const rules[],
                                            struct rule_list list, rule_array *rest)
{
    struct keyed_rule *all = arena_take(arena, list.count * sizeof *all);
    for (size_t i = 0; i < list.count; i++) {
        const struct packet_filter *filter = &rules[list.rules[i]]->filter;
        all[i] = (struct keyed_rule){
            .field = is_best_found_by_key(rules[list.rules[i]]) ? filter->key_field : NULL,
            .least = filter->least_key,
            .most = filter->most_key,
            .rule = list.rules[i]};
    }
    qsort(all, list.count, sizeof *all, by_field_and_key);
    const struct keyed_rules *newest = NULL;
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && all[end].field == all[first].field)
            end++;
        if (all[first].field && end - first >= FEWEST_FOR_AN_INDEX) {
            mark_trees(all + first, end - first);
            struct keyed_rules index = {all + first, end - first, newest};
            newest = arena_copy(arena, &index, sizeof index);
            continue;
        }
        for (size_t i = first; i < end; i++)
            *ARRAY_PUSH(rest) = all[i].rule;
    }
    return newest;
}

static void find_in(const struct keyed_rule *entries, size_t count, uint64_t key, rule_array *found)
{
    while (count && entries[count / 2].most_below >= key) {
        const struct keyed_rule *root = &entries[count / 2];
        if (root->least > key) {
            count /= 2;
            continue;
        }
        find_in(entries, count / 2, key, found);
        if (root->most >= key)
            *ARRAY_PUSH(found) = root->rule;
        entries = root + 1;
        count -= count / 2 + 1;
    }
}

void keyed_rules_find(const struct keyed_rules *index, const struct sighting *sighting,
                      rule_array *found)
{
    for (uint64_t key = 0; index; index = index->next)
        if (index->entries->field(sighting, &key))
            find_in(index->entries, index->count, key, found);
}

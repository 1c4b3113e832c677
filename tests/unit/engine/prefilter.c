/* Anchors, suffixes and the address index, against naive search. They may name a few rules more. */
#include <stdlib.h>

#include "../../../src/detect/prefilter.h"
#include "../match/chance.h"
#include "../unit.h"

enum { RULES = 300, ROUNDS = 3000, LONGEST_DATA = 48 };

struct rig {
    uint64_t seed;
    struct arena arena;
    struct fast_pattern fast_patterns[RULES];
    uint32_t numbers[RULES];
    struct rule_list all;
    rule_array found;
    size_t wanted, named;
};

static int rig_open(void **state)
{
    struct rig *rig = *state = must_allocate(1, sizeof *rig);
    for (uint32_t rule = 0; rule < RULES; rule++)
        rig->numbers[rule] = rule;
    rig->all = (struct rule_list){rig->numbers, RULES};
    return 0;
}

static int rig_close(void **state)
{
    struct rig *rig = *state;
    arena_free(&rig->arena);
    free(rig->found.items);
    free(rig);
    return 0;
}

static uint8_t any_byte(struct rig *rig)
{
    static const uint8_t few[] = {'a', 'A', 'z', 'Z', '.', 0, 0xfa};
    return few[below(&rig->seed, sizeof few)];
}

static void choose_fast_patterns(struct rig *rig, enum fast_pattern_kind kind, size_t longest)
{
    for (struct fast_pattern *fast = rig->fast_patterns; fast < rig->fast_patterns + RULES;
         fast++) {
        fast->kind = (uint8_t)(below(&rig->seed, 10) ? kind : FAST_PATTERN_FLOATING);
        fast->first = (uint16_t)below(&rig->seed, 30);
        fast->last = (uint16_t)(fast->first + below(&rig->seed, 4));
        fast->literal.length = (uint8_t)(2 + below(&rig->seed, longest - 1));
        fast->literal.nocase = below(&rig->seed, 2);
        for (size_t i = 0; i < fast->literal.length; i++)
            fast->literal.bytes[i] =
                fast->literal.nocase ? ascii_lower(any_byte(rig)) : any_byte(rig);
    }
}

/* Random bytes that end with one of the literals. */
static struct slice choose_data(struct rig *rig, uint8_t bytes[LONGEST_DATA])
{
    const struct literal *literal = &rig->fast_patterns[below(&rig->seed, RULES)].literal;
    size_t before = below(&rig->seed, LONGEST_DATA - literal->length);
    for (size_t i = 0; i < before; i++)
        bytes[i] = any_byte(rig);
    memcpy(bytes + before, literal->bytes, literal->length);
    return slice_of(bytes, before + literal->length);
}

static bool stands_at(const struct literal *literal, struct slice data, size_t at)
{
    struct slice bytes = slice_of(literal->bytes, literal->length), rest = slice_from(data, at);
    return literal->nocase ? slice_starts_with_nocase(rest, bytes) : slice_starts_with(rest, bytes);
}

static void check_rule(struct rig *rig, uint32_t rule, bool wanted)
{
    bool named = false;
    for (size_t i = 0; i < rig->found.count; i++)
        named |= rig->found.items[i] == rule;
    assert_true(named || !wanted);
    rig->wanted += wanted;
    rig->named += named;
}

static void assert_selective(const struct rig *rig, size_t times)
{
    assert_true(rig->wanted > ROUNDS / 2);
    assert_true(rig->named < times * rig->wanted);
}

static void anchors_find_each_literal_at_its_offsets(void **state)
{
    struct rig *rig = *state;
    struct anchors anchors = {0};
    choose_fast_patterns(rig, FAST_PATTERN_ANCHORED, ANCHOR_BYTES);
    anchors_build(&anchors, &rig->arena, rig->fast_patterns, rig->all);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint8_t bytes[LONGEST_DATA];
        struct slice data = choose_data(rig, bytes);
        size_t origin = round % 2 ? below(&rig->seed, 40) : 0;
        rig->found.count = 0;
        anchors_find(&anchors, data, origin, &rig->found);
        for (uint32_t rule = 0; rule < RULES; rule++) {
            const struct fast_pattern *fast = &rig->fast_patterns[rule];
            bool wanted = false;
            for (size_t at = MAX_OF(fast->first, origin); at <= fast->last; at++)
                wanted |= fast->kind == FAST_PATTERN_ANCHORED &&
                          stands_at(&fast->literal, data, at - origin);
            check_rule(rig, rule, wanted);
        }
    }
    assert_selective(rig, 2);
}

static void suffixes_find_each_literal_at_the_end(void **state)
{
    struct rig *rig = *state;
    struct suffixes suffixes = {0};
    choose_fast_patterns(rig, FAST_PATTERN_SUFFIX, LITERAL_MAX_LENGTH);
    suffixes_build(&suffixes, &rig->arena, rig->fast_patterns, rig->all);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint8_t bytes[LONGEST_DATA];
        struct slice data = choose_data(rig, bytes);
        rig->found.count = 0;
        suffixes_find(&suffixes, data, &rig->found);
        for (uint32_t rule = 0; rule < RULES; rule++) {
            const struct literal *literal = &rig->fast_patterns[rule].literal;
            check_rule(rig, rule,
                       rig->fast_patterns[rule].kind == FAST_PATTERN_SUFFIX &&
                           literal->length <= data.length &&
                           stands_at(literal, data, data.length - literal->length));
        }
    }
    assert_selective(rig, 2);
}

static struct address address_at(uint32_t place, unsigned family)
{
    return family ? (struct address){(uint64_t)place << 16, 0} : (struct address){0, place};
}

/* One range of one family, which is now and then too wide to index. */
static const struct address_set *choose_set(struct rig *rig, uint32_t *inside)
{
    struct address_set *set = ARENA_NEW(&rig->arena, struct address_set);
    struct address_range *range = ARENA_NEW(&rig->arena, struct address_range);
    unsigned family = (unsigned)below(&rig->seed, 2);
    uint32_t first = (uint32_t)below(&rig->seed, 1U << 31), span = 1U << below(&rig->seed, 28);
    *range = (struct address_range){address_at(first, family), address_at(first + span, family)};
    set->ranges[family] = range;
    set->counts[family] = 1;
    *inside = first + span / 2 * (uint32_t)below(&rig->seed, 3);
    return set;
}

static void the_address_index_finds_each_rule_on_either_side(void **state)
{
    struct rig *rig = *state;
    struct rule *rules[RULES];
    uint32_t inside[RULES];
    for (size_t rule = 0; rule < RULES; rule++) {
        rules[rule] = ARENA_NEW(&rig->arena, struct rule);
        *(rule % 2 ? &rules[rule]->source : &rules[rule]->destination) =
            choose_set(rig, &inside[rule]);
    }
    struct address_index *index = ARENA_NEW(&rig->arena, struct address_index);
    address_index_build(index, &rig->arena, rules, rig->all, &rig->found);
    size_t wide = rig->found.count;
    assert_in_range(wide, 1, RULES / 4);
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        unsigned family = (unsigned)below(&rig->seed, 2), side = (unsigned)below(&rig->seed, 2);
        struct flow_key key = {.ip_version = family ? 6 : 4};
        key.addresses[side] = address_at(inside[below(&rig->seed, RULES)], family);
        rig->found.count = wide;
        address_index_find(index, &key, &rig->found);
        for (uint32_t rule = 0; rule < RULES; rule++)
            check_rule(rig, rule,
                       address_set_has(rule % 2 ? rules[rule]->source : rules[rule]->destination,
                                       key.addresses[side], key.ip_version));
        rig->named -= wide;
    }
    assert_selective(rig, 2);
}

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_open, rig_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(anchors_find_each_literal_at_its_offsets),
        RIG_TEST(suffixes_find_each_literal_at_the_end),
        RIG_TEST(the_address_index_finds_each_rule_on_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

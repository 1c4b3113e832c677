#include "../../../src/overflow/train.h"
#include "../unit.h"

#include <stdlib.h>

#include "sounder/hash.h"

/* A negative size is that of an envelope that cannot be padded. The list ends with 0. */
static struct train form(const int *sizes, size_t largest, unsigned padding_percent)
{
    struct queued_envelope list[2 * MOST_IN_TRAIN] = {0};
    for (size_t i = 0; sizes[i]; i++) {
        list[i].envelope =
            (struct envelope){.body.length = (size_t)abs(sizes[i]), .rigid = sizes[i] < 0};
        list[i].next = sizes[i + 1] ? &list[i + 1] : NULL;
    }
    struct train train = train_form(list, (struct train_limits){largest, padding_percent});
    train.first = NULL;
    return train;
}

TEST(a_train_is_the_longest_within_the_limits)
{
    static const struct {
        int sizes[8];
        unsigned largest, padding_percent, count, size;
    } cases[] = {
        {{500, 500, 100, 100}, 1472, 0, 3, 500},
        {{500, 500, 100, 100}, 1472, 33, 3, 500},
        {{500, 500, 100, 100}, 1472, 34, 4, 500},
        {{100, 100, 1000}, 1472, 100, 2, 100},
        {{100, 100, 1000, 1000, 1000}, 1472, 100, 5, 1000},
        {{500, 500}, 0, 100, 1, 500},
        {{1473, 1473}, 1472, 100, 1, 1473},
        {{1472, 1472, 1473}, 1472, 100, 2, 1472},
        {{500, -400, 500}, 1472, 100, 2, 500},
        {{-400, 500}, 1472, 100, 1, 400},
        {{-500, 400, 500, 501}, 1472, 100, 3, 500},
        {{30000, 30000, 5507, 60}, 65000, 100, 3, 30000},
        {{30000, 30000, 5508}, 65000, 100, 2, 30000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct train train = form(cases[i].sizes, cases[i].largest, cases[i].padding_percent);
        if (train.count != cases[i].count || train.size != cases[i].size)
            fail_msg("case %zu: %u of %u", i, train.count, train.size);
    }
    int many[MOST_IN_TRAIN + 9] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(many); i++)
        many[i] = 70;
    assert_int_equal(form(many, 1472, 0).count, MOST_IN_TRAIN);
}

/* Gives how often the size changes along the list. */
static size_t sort_and_check(struct waves *waves, unsigned pairs, bool shrinking)
{
    static const size_t sizes[] = {1400, 300, 70};
    struct queued_envelope *all = must_allocate(MOST_WAITING, sizeof *all);
    for (size_t i = 0; i < MOST_WAITING; i++) {
        uint64_t chance = hash_bytes(slice_of(&i, sizeof i), 1);
        all[i].envelope.body.length = sizes[(shrinking ? i : chance >> 32) % COUNT_OF(sizes)];
        all[i].lane = (uint8_t)(chance % pairs);
        waves_add(waves, &all[i], all[i].lane);
    }
    const struct queued_envelope *last_of_pair[UINT8_MAX + 1] = {0};
    size_t count = 0, changes = 0;
    for (const struct queued_envelope *each = waves_drain(waves); each; each = each->next) {
        assert_true(!last_of_pair[each->lane] || last_of_pair[each->lane] < each);
        last_of_pair[each->lane] = each;
        changes += each->next && each->next->envelope.body.length != each->envelope.body.length;
        count++;
    }
    assert_int_equal(count, MOST_WAITING);
    free(all);
    return changes;
}

TEST(waves_gather_sizes_and_keep_the_order_of_each_pair)
{
    struct waves *waves = must_allocate(1, sizeof *waves);
    assert_int_equal(sort_and_check(waves, 1, true), MOST_WAITING - 1);
    assert_true(sort_and_check(waves, 200, false) < 30);
    assert_null(waves_drain(waves));
    free(waves);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_train_is_the_longest_within_the_limits),
        cmocka_unit_test(waves_gather_sizes_and_keep_the_order_of_each_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

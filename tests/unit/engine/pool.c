/* Pools, their shared budget, and growing bytes. */
#include <pthread.h>

#include "../unit.h"
#include "sounder/pool.h"

enum { CAP = 4 << 20, SLACK = 512 << 10, THREADS = 4 };

TEST(sizes_are_rounded_up_by_less_than_half)
{
    for (size_t size = 32; size < 1 << 24; size += 1 + size / 50) {
        assert_in_range(pool_rounded(size), size, size + size / 2);
        assert_int_equal(pool_rounded(pool_rounded(size)), pool_rounded(size));
    }
}

TEST(a_block_comes_back_and_can_be_zeroed)
{
    struct budget budget = {.limit = CAP};
    struct pool pool = pool_on(&budget, 1);
    void *block = memset(pool_take(&pool, 100), 0xff, 100);
    pool_give(&pool, block, 100);
    pool_give(&pool, NULL, 100);
    assert_ptr_equal(pool_zeroed(&pool, 120), block);
    assert_memory_equal(block, (uint8_t[120]){0}, 120);
    pool_give(&pool, block, 120);
    pool_drain(&pool);
    assert_int_equal(budget.used, 0);
}

/* Takes blocks up to the cap, chained by their first bytes. */
struct hoard {
    struct pool pool;
    void *chain;
    size_t size, taken;
};

static void *hoard_fill(void *argument)
{
    struct hoard *hoard = argument;
    for (void **block; (block = pool_take(&hoard->pool, hoard->size)); hoard->chain = block) {
        *block = hoard->chain;
        hoard->taken += pool_rounded(hoard->size);
    }
    return NULL;
}

static void hoard_empty(struct hoard *hoard, struct pool *into)
{
    while (hoard->chain) {
        void **block = hoard->chain;
        hoard->chain = *block;
        pool_give(into, block, hoard->size);
    }
}

TEST(threads_share_one_cap_and_any_pool_takes_a_block_back)
{
    struct budget budget = {.limit = CAP};
    struct hoard hoards[THREADS], late = {.pool.budget = &budget, .size = 64};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        hoards[i] = (struct hoard){.pool = pool_on(&budget, THREADS), .size = (size_t)40 << 3 * i};
        assert_int_equal(pthread_create(&threads[i], NULL, hoard_fill, &hoards[i]), 0);
    }
    size_t taken = 0;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        taken += hoards[i].taken;
    }
    assert_in_range(taken, CAP - SLACK, CAP + SLACK);
    assert_true(budget_exceeds(&budget, 6));
    for (size_t i = 0; i < THREADS; i++)
        hoard_empty(&hoards[i], &hoards[0].pool);
    assert_false(budget_exceeds(&budget, 2));
    hoard_fill(&late);
    assert_in_range(late.taken, CAP - 2 * SLACK, CAP + SLACK);
    hoard_empty(&late, &late.pool);
    pool_drain(&late.pool);
    for (size_t i = 0; i < THREADS; i++)
        pool_drain(&hoards[i].pool);
    assert_int_equal(budget.used, 0);
}

TEST(spare_blocks_are_charged_and_few_and_give_way_at_the_cap)
{
    struct budget budget = {.limit = CAP};
    struct hoard hoard = {.pool = pool_on(&budget, 1)};
    for (hoard.size = 64; hoard.size <= 64 << 10; hoard.size *= 2) {
        hoard.taken = 0;
        hoard_fill(&hoard);
        assert_true(hoard.taken + hoard.size > CAP);
        hoard_empty(&hoard, &hoard.pool);
        size_t spare = 0;
        for (size_t rank = 0; rank < POOL_CLASSES; rank++)
            spare += hoard.pool.spare[rank].bytes;
        assert_in_range(spare, 1, CAP / 16);
        assert_int_equal(budget.used, spare + hoard.pool.credit);
    }
    pool_drain(&hoard.pool);
    assert_int_equal(budget.used, 0);
}

TEST(bytes_grow_and_survive_a_refusal)
{
    struct budget budget = {.limit = CAP};
    struct pool pool = pool_on(&budget, 1);
    struct bytes bytes = {0};
    for (unsigned i = 0; i < 1000; i++)
        assert_true(bytes_add(&bytes, &pool, SLICE("0123456789")));
    assert_null(bytes_reserve(&bytes, &pool, 2 * (size_t)CAP));
    assert_null(bytes_reserve(&bytes, &pool, SIZE_MAX));
    bytes_drop_front(&bytes, 9987);
    assert_slice_equal(bytes_slice(&bytes), SLICE("7890123456789"));
    bytes_drop_front(&bytes, 100);
    assert_int_equal(bytes.length, 0);
    bytes_free(&bytes, &pool);
    pool_drain(&pool);
    assert_int_equal(budget.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_rounded_up_by_less_than_half),
        cmocka_unit_test(a_block_comes_back_and_can_be_zeroed),
        cmocka_unit_test(threads_share_one_cap_and_any_pool_takes_a_block_back),
        cmocka_unit_test(spare_blocks_are_charged_and_few_and_give_way_at_the_cap),
        cmocka_unit_test(bytes_grow_and_survive_a_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

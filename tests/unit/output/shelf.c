/* Putting a topic's records back in each sensor's order. */
#include "../../../src/tools/reader/shelf.h"

#include "../unit.h"

enum { STREAMS = 3, LINES = 7001, ALL = STREAMS * LINES, STRIDE = 7919, REPEATED = 500 };

TEST(shuffled_lines_come_back_in_order_and_once)
{
    struct shelf shelf = {0};
    struct error error;
    struct text line = {0};
    assert_true(shelf_open(&shelf, &error));
    for (uint64_t i = 0; i < ALL + REPEATED; i++) {
        uint64_t number = i * STRIDE % ALL;
        assert_true(shelf_add(&shelf, (uint32_t)(number / LINES), number % LINES,
                              slice_of(&number, sizeof number), &error));
    }
    assert_true(shelf_sort(&shelf, &error));
    assert_true(shelf.count == ALL && shelf.duplicates == REPEATED);
    for (uint64_t i = 0; i < ALL; i++) {
        assert_true(shelf_read(&shelf, i, &line, &error));
        assert_slice_equal(text_slice(&line), slice_of(&i, sizeof i));
    }
    text_free(&line);
    shelf_close(&shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffled_lines_come_back_in_order_and_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

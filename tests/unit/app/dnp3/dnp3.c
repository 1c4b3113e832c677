#include "numbers/dnp3.h"
#include "../dialogue.h"

static void add_checked(struct text *frame, struct slice block)
{
    unsigned crc = 0;
    for (size_t bit = 0; bit < 8 * block.length; bit++)
        crc = (crc ^ (unsigned)block.data[bit / 8] >> bit % 8) & 1 ? crc >> 1 ^ 0xa6bc : crc >> 1;
    text_add(frame, block);
    text_add(frame, slice_of((uint8_t[]){(uint8_t)~crc, (uint8_t)(~crc >> 8)}, 2));
}

static void add_frame(struct dialogue *d, enum direction direction, struct slice segment)
{
    struct text frame = {0};
    add_checked(&frame,
                slice_of((uint8_t[]){5, 0x64, (uint8_t)(segment.length + 5), 0x44, 1, 0, 2, 0}, 8));
    for (; segment.length; segment = slice_from(segment, 16))
        add_checked(&frame, slice_head(segment, 16));
    dialogue_add(d, direction, text_slice(&frame));
    text_free(&frame);
}

TEST(points_are_read_over_two_frames)
{
    struct dialogue d = {.app = APP_DNP3, .described = true};
    add_frame(&d, TO_CLIENT, SLICE("\100\300\201\200\0\1\1\0\4\5\2"));
    add_frame(&d, TO_CLIENT, SLICE("\201\36\4\27\1\7\376\377"));
    dialogue_expect(
        &d,
        "{'dnp3':{'type':'response','control':{'dir':false,'pri':true,'fcb':false,'fcv':false,"
        "'function_code':4},'src':2,'dst':1,'application':{'control':{'fir':true,'fin':true,"
        "'con':false,'uns':false,'sequence':0},'function_code':129,'objects':[{'group':1,"
        "'variation':1,'qualifier':0,'prefix_code':0,'range_code':0,'start':4,'stop':5,'count':2,"
        "'points':[{'prefix':0,'index':4,'state':0},{'prefix':0,'index':5,'state':1}]},{'group':30,"
        "'variation':4,'qualifier':23,'prefix_code':1,'range_code':7,'start':0,'stop':0,'count':1,"
        "'points':[{'prefix':7,'index':7,'value':-2}]}],'complete':true},"
        "'iin':{'indicators':['device_restart']}}}\n");
}

TEST(a_frame_is_found_after_a_bad_one)
{
    struct dialogue d = {.app = APP_DNP3,
                         .wanted = BUFFER_BIT(BUFFER_DNP3_DATA),
                         .in_hex = BUFFER_BIT(BUFFER_DNP3_DATA)};
    CLIENT(&d, "\5\x64\10\304");
    add_frame(&d, TO_SERVER, SLICE("\300\300\15"));
    dialogue_expect(&d, "> dnp3.data=c00d\n! dnp3.bad_link_crc\n! dnp3.lost_bytes\n");
}

TEST(an_empty_first_segment_begins_a_fragment)
{
    struct dialogue d = {.app = APP_DNP3,
                         .wanted = BUFFER_BIT(BUFFER_DNP3_DATA),
                         .in_hex = BUFFER_BIT(BUFFER_DNP3_DATA)};
    add_frame(&d, TO_SERVER, SLICE("\100"));
    add_frame(&d, TO_SERVER, SLICE("\201\300\15"));
    dialogue_expect(&d, "> dnp3.data=c00d\n");
}

TEST(unanswered_requests_are_a_flood)
{
    struct dialogue d = {.app = APP_DNP3};
    for (unsigned i = 0; i < 70; i++)
        add_frame(&d, TO_SERVER, SLICE("\300\300\1\74\1\6"));
    assert_int_equal(dialogue_count(&d, COUNTER_DNP3_FLOODED), 2);
}

TEST(an_object_may_claim_only_so_many_points)
{
    struct dialogue d = {.app = APP_DNP3};
    add_frame(&d, TO_CLIENT, SLICE("\300\300\201\0\0\1\1\11\377\377\0\0\1"));
    add_frame(&d, TO_CLIENT, SLICE("\300\300\201\0\0\1\1\11\0\0\1\0\1"));
    assert_int_equal(dialogue_count(&d, COUNTER_DNP3_MAX_POINTS_PER_OBJECT), 1);
}

TEST(points_are_not_found_in_no_bytes)
{
    struct dialogue d = {.app = APP_DNP3};
    add_frame(&d, TO_SERVER, SLICE("\300\300\2\106\10\11\377\377\377\377name"));
    assert_int_equal(dialogue_count(&d, COUNTER_DNP3_MALFORMED), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(points_are_read_over_two_frames),
        cmocka_unit_test(a_frame_is_found_after_a_bad_one),
        cmocka_unit_test(an_empty_first_segment_begins_a_fragment),
        cmocka_unit_test(unanswered_requests_are_a_flood),
        cmocka_unit_test(an_object_may_claim_only_so_many_points),
        cmocka_unit_test(points_are_not_found_in_no_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

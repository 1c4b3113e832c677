#include "numbers/websocket.h"
#include "../dialogue.h"

#define PAYLOAD BUFFER_BIT(BUFFER_WEBSOCKET_PAYLOAD)

TEST(frames_are_unmasked_and_logged)
{
    struct dialogue d = {.app = APP_WEBSOCKET, .described = true, .wanted = PAYLOAD};
    CLIENT(&d, "\x81\x85\x20\x20\x20\x00HELlO");
    SERVER(&d, "\x8b\x7e\0\2ok");
    dialogue_expect(&d, "> websocket.payload=hello\n"
                        "{'websocket':{'fin':true,'mask':538976256,'opcode':'text'}}\n"
                        "< websocket.payload=ok\n"
                        "{'websocket':{'fin':true,'opcode':'unknown-11'}}\n");
}

TEST(fragments_are_joined_around_control_frames)
{
    struct dialogue d = {.app = APP_WEBSOCKET, .wanted = PAYLOAD};
    SERVER(&d, "\x01\3one\x89\1p\x80\3two\x02\4open");
    dialogue_expect(
        &d, "< websocket.payload=p\n< websocket.payload=onetwo\n< websocket.payload=open\n");
}

/* The bytes are the examples of RFC 7692, 7.2.3.2. */
TEST(a_compressed_message_may_refer_to_the_one_before)
{
    struct dialogue d = {.app = APP_WEBSOCKET, .wanted = PAYLOAD};
    SERVER(&d, "\xc1\7\xf2\x48\xcd\xc9\xc9\x07\0\xc1\5\xf2\0\x11\0\0");
    dialogue_expect(&d, "< websocket.payload=Hello\n< websocket.payload=Hello\n");
}

TEST(a_gap_in_a_payload_keeps_the_place)
{
    struct dialogue d = {.app = APP_WEBSOCKET, .wanted = PAYLOAD};
    SERVER(&d, "\x81\x08one");
    dialogue_gap(&d, TO_CLIENT, 2);
    SERVER(&d, "two\x81\1x");
    dialogue_expect(&d,
                    "< websocket.payload=one\n< websocket.payload=two\n< websocket.payload=x\n");
}

TEST(after_a_lost_header_a_whole_frame_is_awaited)
{
    struct dialogue d = {.app = APP_WEBSOCKET, .wanted = PAYLOAD};
    dialogue_gap(&d, TO_CLIENT, 2);
    SERVER(&d, "rest");
    SERVER(&d, "\x81\1x");
    assert_int_equal(dialogue_count(&d, COUNTER_WEBSOCKET_LOST_BYTES), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_unmasked_and_logged),
        cmocka_unit_test(fragments_are_joined_around_control_frames),
        cmocka_unit_test(a_compressed_message_may_refer_to_the_one_before),
        cmocka_unit_test(a_gap_in_a_payload_keeps_the_place),
        cmocka_unit_test(after_a_lost_header_a_whole_frame_is_awaited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

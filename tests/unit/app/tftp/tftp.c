#include "numbers/tftp.h"
#include "../notation.h"

#define FILE_WANTED (BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME))

TEST(a_request_is_logged_and_announces_a_flow)
{
    struct dialogue d = {.app = APP_TFTP, .over_udp = true, .described = true};
    dialogue_write(&d, TO_SERVER, "0002 'boot' 00 'OCTET' 00");
    dialogue_write(&d, TO_SERVER, "0001 'boot' 00 'other' 00");
    dialogue_expect(&d,
                    "expect 0 >  boot\n{'tftp':{'packet':'write','file':'boot','mode':'octet'}}\n! "
                    "tftp.malformed_data\n");
}

TEST(blocks_count_once_and_in_order)
{
    const struct expectation read = {.direction = TO_CLIENT, .name_length = 1, .name = "f"};
    struct dialogue d = {
        .app = APP_TFTP_DATA, .over_udp = true, .expectation = &read, .wanted = FILE_WANTED};
    dialogue_write(&d, TO_SERVER, "0006 'blksize' 00 '8' 00");
    dialogue_write(&d, TO_CLIENT, "0004 0000");
    dialogue_write(&d, TO_SERVER, "0003 0001 'one.....'");
    dialogue_write(&d, TO_SERVER, "0003 0001 'again...'");
    dialogue_write(&d, TO_SERVER, "0003 0003 'early'");
    dialogue_write(&d, TO_CLIENT, "0003 0002 'not mine'");
    dialogue_write(&d, TO_SERVER, "0003 0002 'two.....'");
    dialogue_write(&d, TO_SERVER, "0003 0003 'end'");
    dialogue_expect(&d, "> file.data=one.....two.....end file.name=f\n! tftp.early_blocks\n");
}

TEST(an_ack_shows_a_missed_block)
{
    struct dialogue d = {.app = APP_TFTP, .over_udp = true, .wanted = FILE_WANTED};
    dialogue_write(&d, TO_SERVER, "0001 'f' 00 'octet' 00");
    dialogue_write(&d, TO_SERVER, "0004 0001");
    dialogue_write(&d, TO_CLIENT, "0003 0002 'end'");
    dialogue_expect(&d, "expect 0 <  f\n< file.data@512=end file.name=f\n");
}

TEST(away_from_its_port_it_takes_a_request)
{
    assert_int_equal(probe_written(APP_TFTP, IP_UDP, 1, "0001 'f' 00 'mail' 00"), PROBE_CLIENT);
    assert_int_equal(probe_written(APP_TFTP, IP_UDP, 1, "0001 'f' 00 'else' 00"), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_logged_and_announces_a_flow),
        cmocka_unit_test(blocks_count_once_and_in_order),
        cmocka_unit_test(an_ack_shows_a_missed_block),
        cmocka_unit_test(away_from_its_port_it_takes_a_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

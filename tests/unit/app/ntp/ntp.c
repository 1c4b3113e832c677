#include "numbers/ntp.h"
#include "../dialogue.h"

/* A header is its first four bytes, the root's delay and dispersion, the ID, and four times. */
#define ZEROS "\0\0\0\0\0\0\0\0"
#define HEADER(start, id) start "\0\0" ZEROS id ZEROS ZEROS ZEROS ZEROS
#define REQUEST HEADER("\x23\0", "\0\0\0\0")

TEST(each_datagram_is_logged)
{
    struct dialogue d = {.app = APP_NTP,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_NTP_REFERENCE_ID),
                         .in_hex = BUFFER_BIT(BUFFER_NTP_REFERENCE_ID)};
    CLIENT(&d, REQUEST);
    SERVER(&d, HEADER("\xdc\x02", "LOCL") "a key and a digest..");
    dialogue_expect(&d,
                    "> ntp.reference_id=00000000\n"
                    "{'ntp':{'version':4,'mode':3,'stratum':0,'reference_id':'00:00:00:00'}}\n"
                    "< ntp.reference_id=4c4f434c\n"
                    "{'ntp':{'version':3,'mode':4,'stratum':2,'reference_id':'4c:4f:43:4c'}}\n");
}

TEST(short_datagrams_and_other_versions_are_malformed)
{
    struct dialogue d = {.app = APP_NTP, .over_udp = true};
    dialogue_add(&d, TO_SERVER, slice_head(SLICE(REQUEST), 47));
    SERVER(&d, HEADER("\x2c\x02", "LOCL"));
    CLIENT(&d, REQUEST);
    assert_int_equal(dialogue_count(&d, COUNTER_NTP_MALFORMED), 2);
}

TEST(it_is_known_only_on_its_port)
{
    assert_int_equal(probe_of(APP_NTP, IP_UDP, TO_SERVER, 123, SLICE(REQUEST)), PROBE_EITHER);
    assert_int_equal(probe_of(APP_NTP, IP_UDP, TO_SERVER, 124, SLICE(REQUEST)), PROBE_NO);
    assert_int_equal(probe_of(APP_NTP, IP_UDP, TO_SERVER, 123, SLICE("\x23")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_datagram_is_logged),
        cmocka_unit_test(short_datagrams_and_other_versions_are_malformed),
        cmocka_unit_test(it_is_known_only_on_its_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

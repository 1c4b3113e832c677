#include "numbers/dhcp.h"
#include "../notation.h"

#define ZEROS_16 "00000000000000000000000000000000"
#define ZEROS_64 ZEROS_16 ZEROS_16 ZEROS_16 ZEROS_16
/* The first 16 bytes of the field for a boot file's name are given. */
#define HEADER(operation, file)                                                                    \
    operation "010600 00000007 00000000 00000000 0a000009 00000000 00000000 0200000000ab "         \
              "00000000000000000000" ZEROS_64 file ZEROS_16 ZEROS_16 ZEROS_16 ZEROS_64 "63825363"

TEST(only_an_ack_is_logged_unless_more_is_asked_for)
{
    struct dialogue d = {.app = APP_DHCP,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_DHCP_LEASE_TIME),
                         .in_hex = BUFFER_BIT(BUFFER_DHCP_LEASE_TIME)};
    dialogue_write(&d, TO_SERVER, HEADER("01", ZEROS_16) "35{03} ff");
    dialogue_write(&d, TO_CLIENT,
                   HEADER("02", "0c{'overloaded...'} ff") "35{05} 00 33{00000e10} 34{01} ff");
    dialogue_expect(&d, "< dhcp.leasetime=0000000000000e10\n"
                        "{'dhcp':{'type':'reply','id':7,'client_mac':'02:00:00:00:00:ab','assigned_"
                        "ip':'10.0.0.9','dhcp_type':'ack','hostname':'overloaded...'}}\n");
}

TEST(bad_options_are_anomalies)
{
    struct dialogue d = {.app = APP_DHCP, .over_udp = true};
    dialogue_write(&d, TO_SERVER, HEADER("01", ZEROS_16) "33{01} ff");
    dialogue_write(&d, TO_SERVER, HEADER("01", ZEROS_16) "0c 09 'cut'");
    dialogue_write(&d, TO_SERVER, "01");
    dialogue_expect(&d,
                    "! dhcp.malformed_data\n! dhcp.malformed_options\n! dhcp.truncated_options\n");
}

TEST(it_is_known_by_its_cookie)
{
    assert_int_equal(probe_written(APP_DHCP, IP_UDP, 1, HEADER("01", ZEROS_16)), PROBE_EITHER);
    assert_int_equal(probe_written(APP_DHCP, IP_UDP, 1, HEADER("0100", ZEROS_16)), PROBE_NO);
    assert_int_equal(probe_written(APP_DHCP, IP_UDP, 67, HEADER("03", ZEROS_16)), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_ack_is_logged_unless_more_is_asked_for),
        cmocka_unit_test(bad_options_are_anomalies),
        cmocka_unit_test(it_is_known_by_its_cookie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

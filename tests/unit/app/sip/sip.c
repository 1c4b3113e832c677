#include "numbers/sip.h"
#include "../dialogue.h"

#define SHOWN                                                                                      \
    (BUFFER_BIT(BUFFER_SIP_METHOD) | BUFFER_BIT(BUFFER_SIP_STAT_CODE) | BUFFER_BIT(BUFFER_SIP_BODY))

TEST(a_datagram_is_a_message)
{
    struct dialogue d = {.app = APP_SIP,
                         .over_udp = true,
                         .described = true,
                         .wanted = SHOWN | BUFFER_BIT(BUFFER_SIP_HEADER)};
    CLIENT(&d, "INVITE sip:a SIP/2.0\nTo: a\n\nv=0");
    CLIENT(&d, "\r\n\r\n");
    SERVER(&d, "nonsense\n\n");
    dialogue_expect(&d, "> sip.method=INVITE sip_header=INVITE sip:a SIP/2.0\\x0aTo: a\\x0a\\x0a "
                        "sip_body=v=0\n"
                        "{'sip':{'method':'INVITE','uri':'sip:a','version':'SIP/2.0',"
                        "'request_line':'INVITE sip:a SIP/2.0'}}\n"
                        "! sip.invalid_data\n");
}

TEST(a_stream_is_cut_by_content_length)
{
    struct dialogue d = {.app = APP_SIP, .wanted = SHOWN};
    CLIENT(&d, "INVITE sip:a SIP/2.0\r\nContent-Length: 3\r\n\r\nv=0\r\n\r\n"
               "BYE sip:a SIP/2.0\r\n\r\n");
    SERVER(&d, "SIP/2.0 180 Ringing\r\nl: 9\r\n\r\nab");
    dialogue_gap(&d, TO_CLIENT, 5);
    SERVER(&d, "hiSIP/2.0 404 Not Found\r\n\r\n");
    dialogue_expect(&d, "> sip.method=INVITE sip_body=v=0\n> sip.method=BYE\n"
                        "< sip.stat_code=180 sip_body=ab\n< sip.stat_code=404\n"
                        "! sip.incomplete_data\n");
}

TEST(endless_headers_are_cut)
{
    struct dialogue d = {.app = APP_SIP};
    for (unsigned i = 0; i < 7000; i++)
        CLIENT(&d, "Via: here\r\n");
    assert_int_equal(dialogue_count(&d, COUNTER_SIP_TOO_LONG), 1);
}

TEST(the_scheme_tells_it_from_http)
{
    assert_int_equal(probe_of(APP_SIP, IP_UDP, TO_SERVER, 9, SLICE("OPTIONS sip:a")), PROBE_EITHER);
    assert_int_equal(probe_of(APP_SIP, IP_TCP, TO_CLIENT, 9, SLICE("SIP/2.0 200")), PROBE_EITHER);
    assert_int_equal(probe_of(APP_SIP, IP_TCP, TO_SERVER, 9, SLICE("OPTIONS s")), PROBE_MORE);
    assert_int_equal(probe_of(APP_SIP, IP_TCP, TO_SERVER, 9, SLICE("OPTIONS / HTTP")), PROBE_NO);
}

TEST(its_own_port_allows_any_first_datagram)
{
    assert_int_equal(probe_of(APP_SIP, IP_UDP, TO_SERVER, 5060, SLICE("hello")), PROBE_EITHER);
    assert_int_equal(probe_of(APP_SIP, IP_UDP, TO_SERVER, 9, SLICE("hello")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_datagram_is_a_message),
        cmocka_unit_test(a_stream_is_cut_by_content_length),
        cmocka_unit_test(endless_headers_are_cut),
        cmocka_unit_test(the_scheme_tells_it_from_http),
        cmocka_unit_test(its_own_port_allows_any_first_datagram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

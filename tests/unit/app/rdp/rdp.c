#include "numbers/rdp.h"
#include "../notation.h"

#define REQUEST "0300<22 e0 0000000000 'Cookie: mstshash=a' 0d0a 01 01 0800 03000000>"
#define RESPONSE(type, code) "0300<0e d0 0000000000" type "00 0800" code "000000>"
#define ZEROS_16 "00000000000000000000000000000000"
#define CORE                                                                                       \
    "01c0 8400 04000800 0004 0003 01ca 03aa 07040000 b11d0000 'p' 00 e900 "                        \
    "000000000000000000000000" ZEROS_16                                                            \
    "04000000 00000000 0c000000" ZEROS_16 ZEROS_16 ZEROS_16 ZEROS_16
#define CHANNELS "03c0 1400 01000000 'rdpdr' 000000 00000000"
#define REQUEST_EVENT                                                                              \
    "{'rdp':{'tx_id':1,'event_type':'initial_request','cookie':'a','flags':['restricted_admin_"    \
    "mode_required']}}\n"

TEST(the_connection_sequence_is_logged)
{
    struct dialogue d = {.app = APP_RDP, .described = true};
    dialogue_write(&d, TO_SERVER, REQUEST);
    dialogue_write(&d, TO_CLIENT, RESPONSE("02", "00"));
    dialogue_write(
        &d, TO_SERVER,
        "0300<02f080 7f65{04{} 04{} 01{ff} 30{} 30{} 30{} 04{0005 'Duca' 8098" CORE CHANNELS
        "}}> 'the rest is encrypted'");
    dialogue_write(&d, TO_CLIENT, "0300<02f080 7f66{}>");
    dialogue_expect(
        &d, REQUEST_EVENT
        "{'rdp':{'tx_id':2,'event_type':'initial_response','protocol':'rdp'}}\n"
        "{'rdp':{'tx_id':3,'event_type':'connect_request','client':{'version':'v5','desktop_width':"
        "1024,'desktop_height':768,'keyboard_layout':'de-DE','build':'Windows 7 "
        "SP1','client_name':'p\303\251','keyboard_type':'enhanced','function_keys':12,'color_depth'"
        ":8},'channels':['rdpdr']}}\n"
        "{'rdp':{'tx_id':4,'event_type':'connect_response'}}\n");
}

TEST(tls_follows_if_the_server_chose_it)
{
    struct dialogue d = {.app = APP_RDP};
    dialogue_write(&d, TO_SERVER, REQUEST);
    dialogue_write(&d, TO_CLIENT, RESPONSE("02", "02"));
    dialogue_write(&d, TO_SERVER, "160301");
    dialogue_expect(&d, "switch to tls with 3\n");
}

TEST(tls_does_not_follow_a_failure)
{
    struct dialogue d = {.app = APP_RDP, .described = true};
    dialogue_write(&d, TO_SERVER, REQUEST);
    dialogue_write(&d, TO_CLIENT, RESPONSE("03", "02"));
    dialogue_write(&d, TO_SERVER, "160301");
    dialogue_expect(&d, REQUEST_EVENT
                    "{'rdp':{'tx_id':2,'event_type':'initial_response','error_code':2,'reason':'"
                    "ssl not allowed by server'}}\n! rdp.malformed_data\n! rdp.lost_bytes\n");
}

TEST(it_is_told_from_other_users_of_x224)
{
    assert_int_equal(probe_written(APP_RDP, IP_TCP, 1, REQUEST), PROBE_CLIENT);
    assert_int_equal(probe_written(APP_RDP, IP_TCP, 102, "0300<09 e0 0000000000 c0010a>"),
                     PROBE_NO);
    assert_int_equal(probe_written(APP_RDP, IP_TCP, 3389, "0300<06 e0 0000000000>"), PROBE_CLIENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_connection_sequence_is_logged),
        cmocka_unit_test(tls_follows_if_the_server_chose_it),
        cmocka_unit_test(tls_does_not_follow_a_failure),
        cmocka_unit_test(it_is_told_from_other_users_of_x224),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

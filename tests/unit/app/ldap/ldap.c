#include "numbers/ldap.h"
#include "../notation.h"

#define MESSAGE(id, operation) "30{02{" id "}" operation "}"
#define RESULT(tag, code, more) tag "{0a{" code "} 04{} 04{}" more "}"
#define SEARCH(filter) "63{04{'dc=a'} 0a{02} 0a{00} 02{00} 02{00} 01{00}" filter "30{04{'cn'}}}"
#define ENTRY "64{04{'cn=b'} 30{30{04{'cn'} 31{04{'b'}}}}}"
#define DELETE(name) MESSAGE("01", "4a{'" name "'}")
#define START_TLS MESSAGE("01", "77{80{'1.3.6.1.4.1.1466.20037'}}")
#define NAMES (BUFFER_BIT(BUFFER_LDAP_REQUEST_DN) | BUFFER_BIT(BUFFER_LDAP_RESPONSE_DN))

TEST(responses_are_paired_by_their_id)
{
    struct dialogue d = {.app = APP_LDAP, .described = true};
    dialogue_write(&d, TO_SERVER,
                   MESSAGE("01", SEARCH("a0{a3{04{'a'} 04{'(1)'}} a2{87{'b'}} a4{04{'c'} "
                                        "30{80{'x'} 81{'y'}}} a9{81{'1.2'} 82{'d'} 83{'4'}}}")));
    dialogue_write(
        &d, TO_SERVER,
        MESSAGE("02", "60{02{03} 04{'ann'} 80{'password'}} a0{30{04{'1.3'} 01{ff} 04{ab}}}"));
    dialogue_write(&d, TO_CLIENT,
                   MESSAGE("01", ENTRY) MESSAGE("02", RESULT("61", "31", ""))
                       MESSAGE("01", RESULT("65", "00", "")));
    dialogue_expect(
        &d,
        "{'ldap':{'request':{'message_id':2,'operation':'bind_request','bind_request':{'version':3,"
        "'name':'ann'},'controls':[{'control_type':'1.3','criticality':true,'control_value':'ab'}]}"
        ","
        "'responses':[{'operation':'bind_response','bind_response':{'result_code':'invalid_"
        "credentials','matched_dn':'','message':''}}]}}\n"
        "{'ldap':{'request':{'message_id':1,'operation':'search_request','search_request':{'base_"
        "object':'dc=a','scope':2,'deref_alias':0,'size_limit':0,'time_limit':0,'types_only':false,"
        "'filter':{'type':'and','value':'(&(a=\\\\281\\\\29)(!(b=*))(c=x*y*)(d:1.2:=4))'},'"
        "attributes':['cn']}},"
        "'responses':[{'operation':'search_result_entry','search_result_entry':{'base_object':'cn="
        "b','attributes':[{'type':'cn','values':['b']}]}},"
        "{'operation':'search_result_done','search_result_done':{'result_code':'success','matched_"
        "dn':'','message':''}}]}}\n");
}

TEST(requests_without_an_answer_are_logged)
{
    struct dialogue d = {.app = APP_LDAP, .described = true};
    dialogue_write(&d, TO_SERVER,
                   MESSAGE("01", "68{04{'cn=b'} 30{30{04{'sn'} 31{04{'c'}}}}}")
                       MESSAGE("02", "50{01}"));
    dialogue_write(&d, TO_SERVER, MESSAGE("03", "6e{04{'cn=b'} 30{04{'sn'} 04{'c'}}}"));
    dialogue_expect(
        &d, "{'ldap':{'request':{'message_id':2,'operation':'abandon_request','abandon_request':{'"
            "message_id':1}}}}\n"
            "{'ldap':{'request':{'message_id':1,'operation':'add_request','add_request':{'entry':'"
            "cn=b','attributes':[{'name':'sn','values':['c']}]}}}}\n"
            "{'ldap':{'request':{'message_id':3,'operation':'compare_request','compare_request':{'"
            "entry':'cn=b','attribute_value_assertion':{'description':'sn','value':'c'}}}}}\n");
}

TEST(a_sasl_layer_that_only_signs_is_read)
{
    struct dialogue d = {.app = APP_LDAP, .wanted = NAMES};
    dialogue_write(&d, TO_SERVER,
                   "[0504 04ff 000c 000c 'sequence' 'the checksum'" DELETE("kerberos") "]");
    dialogue_write(&d, TO_SERVER, "[0504 06ff 0000 0000 'sequence'" DELETE("sealed") "]");
    dialogue_write(&d, TO_SERVER, "[01000000 'checksum' 00000000" DELETE("ntlm") "]");
    dialogue_expect(&d, "> ldap.request.dn=kerberos\n> ldap.request.dn=ntlm\n");
}

TEST(parsing_goes_on_after_gaps_and_damage)
{
    struct dialogue d = {.app = APP_LDAP, .wanted = NAMES};
    dialogue_write(&d, TO_SERVER, "'junk'" DELETE("a") "30 20");
    dialogue_gap(&d, TO_SERVER, 100);
    dialogue_write(&d, TO_SERVER, "'rest'" DELETE("b"));
    dialogue_write(&d, TO_CLIENT, MESSAGE("09", ENTRY));
    dialogue_expect(&d, "> ldap.request.dn=a\n> ldap.request.dn=b\n< ldap.responses.dn=cn=b\n! "
                        "ldap.invalid_data\n! ldap.request_not_found\n! ldap.lost_bytes\n");
}

TEST(tls_follows_only_a_consent)
{
    struct dialogue d = {.app = APP_LDAP};
    dialogue_write(&d, TO_SERVER, START_TLS);
    dialogue_write(&d, TO_CLIENT, MESSAGE("01", RESULT("78", "02", "")));
    dialogue_write(&d, TO_SERVER, START_TLS);
    dialogue_write(&d, TO_CLIENT, MESSAGE("01", RESULT("78", "00", "")) "160303");
    dialogue_expect(&d, "switch to tls with 3\n");
}

TEST(a_datagram_may_hold_several_messages)
{
    struct dialogue d = {.app = APP_LDAP, .over_udp = true, .wanted = NAMES};
    dialogue_write(&d, TO_SERVER, MESSAGE("01", SEARCH("87{'a'}")));
    dialogue_write(&d, TO_CLIENT,
                   MESSAGE("01", ENTRY) MESSAGE("01", RESULT("65", "00", "")) "30 20");
    dialogue_expect(&d, "> ldap.request.dn=dc=a\n< ldap.request.dn=dc=a ldap.responses.dn=cn=b "
                        "ldap.responses.dn=\n! ldap.incomplete_data\n");
}

TEST(it_is_told_from_other_ber)
{
    assert_int_equal(probe_written(APP_LDAP, IP_TCP, 1, START_TLS), PROBE_CLIENT);
    assert_int_equal(probe_written(APP_LDAP, IP_TCP, 1, MESSAGE("01", ENTRY)), PROBE_SERVER);
    assert_int_equal(probe_written(APP_LDAP, IP_TCP, 1, "30 84 0000"), PROBE_MORE);
    assert_int_equal(probe_written(APP_LDAP, IP_UDP, 389, MESSAGE("01", "04{'public'}")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(responses_are_paired_by_their_id),
        cmocka_unit_test(requests_without_an_answer_are_logged),
        cmocka_unit_test(a_sasl_layer_that_only_signs_is_read),
        cmocka_unit_test(parsing_goes_on_after_gaps_and_damage),
        cmocka_unit_test(tls_follows_only_a_consent),
        cmocka_unit_test(a_datagram_may_hold_several_messages),
        cmocka_unit_test(it_is_told_from_other_ber),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

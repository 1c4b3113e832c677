#include "numbers/krb5.h"
#include "../notation.h"
#include "krb5/ticket.h"

#define NAME(parts) "30{a0{02{01}} a1{30{" parts "}}}"
#define ANN NAME("1b{'ann'}")
#define SERVICE NAME("1b{'cifs'} 1b{'files'}")
#define ENCRYPTED(type) "30{a0{02{" type "}} a2{04{'secret'}}}"
#define REQUEST "6a{30{a1{02{05}} a2{02{0a}} a4{30{a1{" ANN "} a2{1b{'R'}} a3{" SERVICE "}}}}}"
#define REPLY(type)                                                                                \
    "6d{30{a0{02{05}} a1{02{0d}} a3{1b{'R'}} a4{" ANN "} a5{61{30{a1{1b{'R'}} a2{" SERVICE         \
    "} a3{" ENCRYPTED("17") "}}}} a6{" ENCRYPTED(type) "}}}"
#define REFUSAL "7e{30{a0{02{05}} a1{02{1e}} a6{02{19}} a9{1b{'R'}} aa{" SERVICE "}}}"
#define REQUEST_EVENT                                                                              \
    "{'krb5':{'msg_type':'KRB_AS_REQ','cname':'ann','realm':'R','sname':'cifs/"                    \
    "files','encryption':'<none>','weak_encryption':false}}\n"

TEST(an_error_names_the_request_that_failed)
{
    struct dialogue d = {.app = APP_KRB5, .described = true};
    dialogue_write(&d, TO_SERVER, "[" REQUEST "]");
    dialogue_write(&d, TO_CLIENT, "[" REFUSAL "]");
    dialogue_expect(&d, REQUEST_EVENT
                    "{'krb5':{'msg_type':'KRB_ERROR','failed_request':'KRB_AS_REQ','error_code':'"
                    "KDC_ERR_PREAUTH_REQUIRED','cname':'<empty>','realm':'<empty>','sname':'cifs/"
                    "files','encryption':'<none>','weak_encryption':false}}\n");
}

TEST(a_reply_has_names_and_two_encryptions)
{
    struct dialogue d = {.app = APP_KRB5,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_KRB5_CNAME) | BUFFER_BIT(BUFFER_KRB5_SNAME)};
    dialogue_write(&d, TO_CLIENT, REPLY("80"));
    dialogue_expect(&d, "< krb5.cname=ann krb5.sname=cifs krb5.sname=files\n"
                        "{'krb5':{'msg_type':'KRB_TGS_REP','cname':'ann','realm':'R','sname':'cifs/"
                        "files','encryption':'rc4-md4','weak_encryption':true,'ticket_encryption':'"
                        "rc4-hmac','ticket_weak_encryption':true}}\n"
                        "! krb5.weak_encryption\n");
}

TEST(parsing_goes_on_after_gaps_and_damage)
{
    struct dialogue d = {.app = APP_KRB5, .described = true};
    dialogue_write(&d, TO_SERVER, "00000020 'begun'");
    dialogue_gap(&d, TO_SERVER, 25);
    dialogue_write(&d, TO_SERVER, "'..' [" REQUEST "]");
    dialogue_gap(&d, TO_SERVER, 1000);
    dialogue_write(&d, TO_SERVER, "'the end of one' [" REQUEST "] ffffffff [" REQUEST "]");
    dialogue_expect(&d, REQUEST_EVENT REQUEST_EVENT REQUEST_EVENT
                    "! krb5.malformed_data\n! krb5.lost_bytes\n");
}

TEST(it_is_known_by_its_type_and_version)
{
    assert_int_equal(probe_written(APP_KRB5, IP_UDP, 1, REQUEST), PROBE_CLIENT);
    assert_int_equal(probe_written(APP_KRB5, IP_TCP, 1, "[" REPLY("12") "]"), PROBE_SERVER);
    assert_int_equal(probe_written(APP_KRB5, IP_TCP, 88, "00000100 6a"), PROBE_MORE);
    assert_int_equal(probe_written(APP_KRB5, IP_UDP, 88, "6a{30{a1{02{04}}}}"), PROBE_NO);
}

TEST(a_ticket_is_read_from_a_token)
{
    struct dialogue d = {0};
    dialogue_write(&d, TO_SERVER,
                   "60{06{2a864886f712010202} 0100 6e{30{a3{61{30{a1{1b{'R'}} a2{" SERVICE
                   "} a3{" ENCRYPTED("12") "}}}}}}}");
    struct krb5_ticket ticket = {0};
    assert_true(krb5_ticket_of_token(text_slice(&d.bytes), &ticket));
    assert_slice_equal(ticket.realm, SLICE("R"));
    assert_int_equal(ticket.encryption, 18);
    d.app = APP_KRB5;
    d.over_udp = true;
    assert_int_equal(dialogue_count(&d, COUNTER_KRB5_MALFORMED), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_names_the_request_that_failed),
        cmocka_unit_test(a_reply_has_names_and_two_encryptions),
        cmocka_unit_test(parsing_goes_on_after_gaps_and_damage),
        cmocka_unit_test(it_is_known_by_its_type_and_version),
        cmocka_unit_test(a_ticket_is_read_from_a_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "numbers/pgsql.h"
#include "../dialogue.h"

#define STARTUP "\0\0\0\22\0\3\0\0user\0bob\0\0"
#define READY "Z\0\0\0\5I"

TEST(a_login_hides_its_password)
{
    struct dialogue d = {.app = APP_PGSQL, .described = true};
    CLIENT(&d, STARTUP);
    SERVER(&d, "R\0\0\0\10\0\0\0\3");
    CLIENT(&d, "p\0\0\0\7pw\0");
    SERVER(&d, "R\0\0\0\10\0\0\0\0S\0\0\0\21TimeZone\0UTC\0" READY);
    dialogue_expect(
        &d, "{'pgsql':{'tx_id':1,'request':{'protocol_version':'3.0','startup_parameters':{'user':'"
            "bob'}},"
            "'response':{'message':'authentication_cleartext_password'}}}\n"
            "{'pgsql':{'tx_id':2,'request':{'password_redacted':true},'response':{'message':"
            "'authentication_ok','parameter_status':[{'time_zone':'UTC'}]}}}\n");
}

TEST(pipelined_queries_get_their_own_answers)
{
    struct dialogue d = {
        .app = APP_PGSQL, .described = true, .wanted = BUFFER_BIT(BUFFER_PGSQL_QUERY)};
    CLIENT(&d, "Q\0\0\0\10one\0P\0\0\0\13\0two\0\0\0S\0\0\0\4");
    SERVER(&d, "D\0\0\0\15\0\1\0\0\0\3abcC\0\0\0\7OK\0" READY "E\0\0\0\11Mno\0\0" READY);
    dialogue_expect(
        &d,
        "> pgsql.query=one\n> pgsql.query=two\n"
        "{'pgsql':{'tx_id':1,'request':{'simple_query':'one'},'response':{'data_rows':1,"
        "'data_size':3,'command_completed':'OK'}}}\n"
        "{'pgsql':{'tx_id':1,'request':{'prepared_query':'two'},'response':{'message':'no'}}}\n");
}

TEST(a_query_is_found_after_a_bad_length)
{
    struct dialogue d = {.app = APP_PGSQL, .wanted = BUFFER_BIT(BUFFER_PGSQL_QUERY)};
    CLIENT(&d, "Q\0\0\0\1..Q\0\0\0\13select\0");
    dialogue_expect(&d, "> pgsql.query=select\n! pgsql.invalid_length\n! pgsql.lost_bytes\n");
}

TEST(a_startup_needs_a_user_off_its_port)
{
    assert_int_equal(probe_of(APP_PGSQL, IP_TCP, TO_SERVER, 9, SLICE(STARTUP)), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_PGSQL, IP_TCP, TO_SERVER, 9, SLICE("\0\0\0\11\0\3\0\0\0")),
                     PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_hides_its_password),
        cmocka_unit_test(pipelined_queries_get_their_own_answers),
        cmocka_unit_test(a_query_is_found_after_a_bad_length),
        cmocka_unit_test(a_startup_needs_a_user_off_its_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

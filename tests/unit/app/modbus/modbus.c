#include "numbers/modbus.h"
#include "../dialogue.h"

#define READ(id) "\0" id "\0\0\0\6\1\3\0\11\0\1"
#define COMMON                                                                                     \
    "'transaction_id':7,'protocol_id':0,'unit_id':1,'function_raw':3,'function_code':'RdHoldRegs'" \
    ",'access_type':'READ | HOLDING','category':'PUBLIC_ASSIGNED','error_flags':'NONE'"

TEST(a_response_is_logged_with_its_request)
{
    struct dialogue d = {.app = APP_MODBUS, .described = true};
    CLIENT(&d, READ("\7"));
    SERVER(&d, "\0\7\0\0\0\5\1\3\2ok");
    dialogue_expect(&d,
                    "{'modbus':{'id':1,'request':{" COMMON ",'read':{'address':9,'quantity':1}},"
                    "'response':{" COMMON ",'read':{'data':'ok'}}}}\n");
}

TEST(responses_must_fit_their_requests)
{
    struct dialogue d = {.app = APP_MODBUS};
    CLIENT(&d, READ("\1") READ("\2"));
    SERVER(&d, "\0\2\0\0\0\7\1\3\4long"
               "\0\1\0\0\0\3\1\203\77"
               "\0\3\0\0\0\5\1\3\2ok");
    dialogue_expect(&d, "! modbus.unsolicited_response\n! modbus.invalid_exception_code\n! "
                        "modbus.value_mismatch\n");
}

TEST(a_flood_is_reported_once)
{
    struct dialogue d = {.app = APP_MODBUS};
    for (unsigned i = 0; i < 600; i++)
        CLIENT(&d, READ("\1"));
    assert_int_equal(dialogue_count(&d, COUNTER_MODBUS_FLOODED), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_response_is_logged_with_its_request),
        cmocka_unit_test(responses_must_fit_their_requests),
        cmocka_unit_test(a_flood_is_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

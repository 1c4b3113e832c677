#include "numbers/bittorrent_dht.h"
#include "../dialogue.h"

TEST(queries_responses_and_errors_are_logged)
{
    struct dialogue d = {.app = APP_BITTORRENT_DHT, .over_udp = true, .described = true};
    CLIENT(&d, "d1:ad2:id1:A4:porti80ee1:q4:ping1:t1:a1:y1:qe");
    SERVER(&d, "d1:rd2:id1:B6:valuesl6:\12\0\0\1\0\120ee1:t1:a1:y1:re");
    SERVER(&d, "d1:eli201e2:noe1:y1:ee");
    dialogue_expect(&d, "{'bittorrent_dht':{'transaction_id':'61','request_type':'ping','request':{"
                        "'id':'41','port':80}}}\n"
                        "{'bittorrent_dht':{'transaction_id':'61','response':{'id':'42','values':[{"
                        "'ip':'10.0.0.1','port':80}]}}}\n"
                        "{'bittorrent_dht':{'transaction_id':'','error':{'num':201,'msg':'no'}}}\n"
                        "! bittorrent-dht.malformed_packet\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_responses_and_errors_are_logged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

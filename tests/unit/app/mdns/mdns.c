#include "numbers/mdns.h"
#include "../dialogue.h"

#define QUERY "\0\0\0\0\0\1\0\0\0\0\0\0\2tv\5local\0\0\x0c\0\1"

TEST(the_header_tells_a_response_whoever_sends_it)
{
    struct dialogue d = {.app = APP_MDNS,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_MDNS_RESPONSE_NAME)};
    CLIENT(&d, QUERY);
    CLIENT(&d, "\0\0\x84\0\0\0\0\2\0\0\0\0"
               "\2tv\0\0\x10\x80\1\0\0\0\x09\0\4\1x\1y"
               "\xc0\x0c\0\x0c\0\1\0\0\0\x09\0\4\1z\xc0\x0c");
    dialogue_expect(&d,
                    "{'mdns':{'type':'request','id':0,'opcode':0,'rcode':0,"
                    "'queries':[{'rrname':'tv.local','rrtype':'ptr'}]}}\n"
                    "> mdns.response.rrname=tv mdns.response.rrname=tv mdns.response.rrname=z.tv\n"
                    "{'mdns':{'type':'response','id':0,'flags':['aa'],'opcode':0,'rcode':0,"
                    "'answers':[{'rrname':'tv','rrtype':'txt','ttl':9,'txt':['x','y']},"
                    "{'rrname':'tv','rrtype':'ptr','ttl':9,'ptr':'z.tv'}]}}\n");
}

TEST(its_anomalies_have_its_own_names)
{
    struct dialogue d = {.app = APP_MDNS, .over_udp = true};
    CLIENT(&d, "\0\0\0\0\0\1\0\0\0\0\0\0\1x\xc0\x0e\0\1\0\1");
    assert_int_equal(dialogue_count(&d, COUNTER_MDNS_INFINITE_LOOP), 1);
}

TEST(it_is_known_only_on_its_port)
{
    assert_int_equal(probe_of(APP_MDNS, IP_UDP, TO_SERVER, 5353, SLICE(QUERY)), PROBE_EITHER);
    assert_int_equal(probe_of(APP_MDNS, IP_UDP, TO_SERVER, 5354, SLICE(QUERY)), PROBE_NO);
    assert_int_equal(probe_of(APP_MDNS, IP_UDP, TO_SERVER, 5353, SLICE("some other datagram")),
                     PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_tells_a_response_whoever_sends_it),
        cmocka_unit_test(its_anomalies_have_its_own_names),
        cmocka_unit_test(it_is_known_only_on_its_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

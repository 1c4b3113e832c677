#include "numbers/snmp.h"
#include "../notation.h"

#define PDU(tag, error) tag "{02{01} 02{" error "} 02{00} 30{30{06{2b060104018237} 05{}}}}"
#define GET "30{02{01} 04{'public'}" PDU("a0", "00") "}"
#define VERSION_3(model, data)                                                                     \
    "30{02{03} 30{02{01} 02{7f} 04{04} 02{" model                                                  \
    "}} 04{30{04{} 02{00} 02{00} 04{'ann'} 04{} 04{}}}" data "}"

TEST(each_version_is_logged)
{
    struct dialogue d = {.app = APP_SNMP,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_SNMP_COMMUNITY) | BUFFER_BIT(BUFFER_SNMP_USM)};
    dialogue_write(&d, TO_SERVER, GET);
    dialogue_write(&d, TO_SERVER,
                   "30{02{00} 04{'c'} a4{06{2b06} 40{0a000001} 02{02} 02{00} 43{01} 30{}}}");
    dialogue_write(&d, TO_CLIENT, VERSION_3("03", "30{04{} 04{}" PDU("a2", "02") "}"));
    dialogue_write(&d, TO_SERVER, VERSION_3("03", "04{'secret'}"));
    dialogue_expect(&d, "> snmp.community=public\n"
                        "{'snmp':{'version':2,'pdu_type':'get_request','vars':['1.3.6.1.4.1.311'],'"
                        "community':'public'}}\n"
                        "> snmp.community=c\n"
                        "{'snmp':{'version':1,'pdu_type':'trap_v1','trap_type':'linkDown','trap_"
                        "oid':'1.3.6','trap_address':'10.0.0.1','community':'c'}}\n"
                        "< snmp.usm=ann\n"
                        "{'snmp':{'version':3,'pdu_type':'response','error':'NoSuchName','vars':['"
                        "1.3.6.1.4.1.311'],'usm':'ann'}}\n"
                        "> snmp.usm=ann\n"
                        "{'snmp':{'version':3,'pdu_type':'encrypted','usm':'ann'}}\n"
                        "! snmp.version_mismatch\n");
}

TEST(other_models_and_other_pdus_are_anomalies)
{
    struct dialogue d = {.app = APP_SNMP, .over_udp = true};
    dialogue_write(&d, TO_SERVER, VERSION_3("04", "04{'secret'}"));
    dialogue_write(&d, TO_SERVER, "30{02{01} 04{'public'}" PDU("a9", "00") "}");
    dialogue_expect(&d, "! snmp.malformed_data\n! snmp.unknown_security_model\n");
}

TEST(away_from_its_ports_it_must_be_whole)
{
    assert_int_equal(probe_written(APP_SNMP, IP_UDP, 1, GET), PROBE_EITHER);
    assert_int_equal(probe_written(APP_SNMP, IP_UDP, 1, "30{02{01} 04{}}"), PROBE_NO);
    assert_int_equal(probe_written(APP_SNMP, IP_UDP, 162, "30{02{01} 04{}}"), PROBE_EITHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_is_logged),
        cmocka_unit_test(other_models_and_other_pdus_are_anomalies),
        cmocka_unit_test(away_from_its_ports_it_must_be_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

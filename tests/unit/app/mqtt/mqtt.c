#include "numbers/mqtt.h"
#include "../dialogue.h"

#define CONNECT "\20\15\0\4MQTT\4\2\0\74\0\1c"
#define PLAIN "'qos':0,'retain':false,'dup':false"

static void connect_to(struct dialogue *d)
{
    CLIENT(d, CONNECT);
    SERVER(d, "\40\2\0\0");
}

TEST(version_5_has_properties_and_reasons)
{
    struct dialogue d = {.app = APP_MQTT, .described = true};
    CLIENT(&d, "\20\35\0\4MQTT\5\206\0\74\3\41\0\24\0\1c\0\0\1t\0\1m\0\3bob");
    SERVER(&d, "\40\12\1\0\7\46\0\1k\0\1v");
    SERVER(&d, "\62\7\0\1t\0\11\0x");
    CLIENT(&d, "\100\3\0\11\20");
    dialogue_expect(
        &d,
        "{'mqtt':{'connect':{" PLAIN
        ",'protocol_string':'MQTT','protocol_version':5,'client_id':'c',"
        "'flags':{'username':true,'password':false,'will_retain':false,'will':true,'clean_session':"
        "true},"
        "'username':'bob','will':{'topic':'t','message':'m'},'properties':{'receive_maximum':20}},"
        "'connack':{" PLAIN ",'session_present':true,'return_code':0,'properties':{'k':'v'}}}}\n"
        "{'mqtt':{'publish':{'qos':1,'retain':false,'dup':false,'message_id':9,'topic':'t','"
        "message':'x'},"
        "'puback':{" PLAIN ",'message_id':9,'reason_code':16}}}\n");
}

TEST(gaps_cost_only_the_packets_that_they_touch)
{
    struct dialogue d = {.app = APP_MQTT, .wanted = BUFFER_BIT(BUFFER_MQTT_TOPIC)};
    connect_to(&d);
    CLIENT(&d, "\60\11\0\3one");
    dialogue_gap(&d, TO_SERVER, 2);
    CLIENT(&d, "..\60\5\0\3two");
    dialogue_gap(&d, TO_SERVER, 50);
    CLIENT(&d, "0123\60\7\0\5three");
    dialogue_expect(&d,
                    "> mqtt.publish.topic=two\n> mqtt.publish.topic=three\n! mqtt.lost_bytes\n");
}

TEST(each_side_numbers_its_own_messages)
{
    struct dialogue d = {.app = APP_MQTT};
    connect_to(&d);
    CLIENT(&d, "\64\5\0\1t\0\1");
    CLIENT(&d, "\120\2\0\1");
    SERVER(&d, "\120\2\0\1");
    CLIENT(&d, "\142\2\0\1");
    SERVER(&d, "\160\2\0\1");
    assert_int_equal(dialogue_count(&d, COUNTER_MQTT_MISSING_PUBLISH), 1);
}

TEST(only_so_many_packets_wait)
{
    struct dialogue d = {.app = APP_MQTT};
    connect_to(&d);
    for (unsigned i = 0; i < 1026; i++)
        CLIENT(&d, "\62\5\0\1t\0\1");
    assert_int_equal(dialogue_count(&d, COUNTER_MQTT_TOO_MANY_TRANSACTIONS), 2);
}

TEST(only_connect_is_known_off_its_port)
{
    assert_int_equal(probe_of(APP_MQTT, IP_TCP, TO_SERVER, 9, SLICE(CONNECT)), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_MQTT, IP_TCP, TO_SERVER, 9, SLICE("\300\0")), PROBE_NO);
    assert_int_equal(probe_of(APP_MQTT, IP_TCP, TO_SERVER, 1883, SLICE("\300\0")), PROBE_EITHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_5_has_properties_and_reasons),
        cmocka_unit_test(gaps_cost_only_the_packets_that_they_touch),
        cmocka_unit_test(each_side_numbers_its_own_messages),
        cmocka_unit_test(only_so_many_packets_wait),
        cmocka_unit_test(only_connect_is_known_off_its_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "numbers/dns.h"
#include "../tls/rig.h"
#include "../tls/wire.h"
#include "dns/eve.h"

#define QUESTION "\3www\7Example\3org\0\0\1\0\1"
#define QUERY_HEADER "\0\7\1\0\0\1\0\0\0\0\0\0"
#define QUERY SLICE(QUERY_HEADER QUESTION)

static struct slice record(struct slice name, uint16_t type, struct slice data)
{
    return JOIN(name, wire_number(2, type), SLICE("\0\1\0\0\0\5"), wire_vector(2, data));
}

static struct slice response(void)
{
    struct slice asked = SLICE("\xc0\x0c"), zone = SLICE("\xc0\x10");
    return JOIN(SLICE("\0\7\x81\x83\0\1\0\3\0\1\0\1" QUESTION),
                record(asked, 5, JOIN(SLICE("\1x"), zone)), record(asked, 1, SLICE("\1\2\3\4")),
                record(asked, 16, SLICE("\1p\2q\n")),
                record(zone, 6, JOIN(zone, SLICE("\1r"), zone, wire_repeat(SLICE("\0\0\0\1"), 5))),
                record(SLICE("\2ns\0"), 33, JOIN(SLICE("\0\1\0\2\0\3"), zone)));
}

static void exchange(struct rig *rig)
{
    rig_send(rig, TO_SERVER, QUERY);
    rig_send(rig, TO_CLIENT, response());
}

TEST(names_are_expanded_into_their_sections)
{
    struct rig *rig = rig_new(APP_DNS, IP_UDP, 0);
    exchange(rig);
    assert_has(rig->buffers, "dns.query=www.Example.org\ndns.queries.rrname=www.Example.org\n");
    assert_has(rig->buffers, "dns.answers.rrname=www.Example.org\n");
    assert_has(rig->buffers, "dns.authorities.rrname=Example.org\n");
    assert_has(rig->buffers, "dns.additionals.rrname=ns\n");
    assert_has(rig->buffers, "dns.response.rrname=x.Example.org\n");
    assert_has(rig->buffers, "dns.response.rrname=r.Example.org\n");
    rig_free(rig);
}

TEST(events_of_version_2)
{
    struct rig *rig = rig_new(APP_DNS, IP_UDP, 0);
    exchange(rig);
    assert_has(rig->events, "\"dns\":{\"version\":2,\"type\":\"query\",\"id\":7,\"rrname\":"
                            "\"www.Example.org\",\"rrtype\":\"A\",\"tx_id\":0,\"opcode\":0}\n");
    assert_has(rig->events, "\"flags\":\"8183\",\"qr\":true,\"rd\":true,\"ra\":true,\"opcode\":0,"
                            "\"rcode\":\"NXDOMAIN\"");
    assert_has(rig->events, "\"grouped\":{\"A\":[\"1.2.3.4\"],\"CNAME\":[\"x.Example.org\"],"
                            "\"TXT\":[\"p\",\"q\\n\"]}");
    assert_has(rig->events, "\"soa\":{\"mname\":\"Example.org\",\"rname\":\"r.Example.org\",");
    assert_has(rig->alerts, "\"dns\":{\"version\":2,\"query\":[{\"type\":\"query\",");
    rig_free(rig);
}

TEST(events_of_version_3)
{
    struct rig *rig = rig_new(APP_DNS, IP_UDP, 0);
    rig->config.own[APP_DNS][DNS_LOG_VERSION] = 3;
    exchange(rig);
    assert_has(rig->events, "\"queries\":[{\"rrname\":\"www.Example.org\",\"rrtype\":\"A\"}]}\n");
    assert_has(rig->events, "\"version\":3,\"type\":\"response\",\"tx_id\":1,");
    assert_has(rig->events,
               "\"srv\":{\"priority\":1,\"weight\":2,\"port\":3,\"name\":\"Example.org\"}");
    rig_free(rig);
}

TEST(binary_names_are_spelt_out)
{
    struct rig *rig = rig_new(APP_DNS, IP_UDP, 0);
    rig_send(rig, TO_SERVER, SLICE(QUERY_HEADER "\2\xc3\xa9\0\0\1\0\1"));
    rig_send(rig, TO_SERVER, SLICE(QUERY_HEADER "\4\xc3\xa9\"\xff\0\0\1\0\1"));
    assert_has(rig->events, "\"rrname\":\"\xc3\xa9\"");
    assert_has(rig->events, "\"rrname\":\"\\\\xc3\\\\xa9\\\"\\\\xff\"");
    rig_free(rig);
}

TEST(streams_may_be_cut_anywhere)
{
    struct slice stream = wire_repeat(wire_vector(2, QUERY), 3);
    for (size_t cut = 1; cut <= stream.length; cut++) {
        struct rig *rig = rig_new(APP_DNS, IP_TCP, cut);
        rig_send(rig, TO_SERVER, stream);
        assert_has(rig->events, "\"www.Example.org\",\"rrtype\":\"A\",\"tx_id\":2");
        assert_true(rig->context.boundary);
        rig_free(rig);
    }
}

TEST(streams_go_on_after_gaps)
{
    struct slice message = wire_vector(2, QUERY);
    struct rig *rig = rig_new(APP_DNS, IP_TCP, 0);
    rig_send(rig, TO_SERVER, slice_head(message, 10));
    rig_gap(rig, TO_SERVER, 5);
    rig_send(rig, TO_SERVER, JOIN(slice_from(message, 15), message));
    assert_has(rig->events, "\"tx_id\":0");
    rig_gap(rig, TO_SERVER, 100);
    rig_send(rig, TO_SERVER, SLICE("the end of some message"));
    rig_send(rig, TO_SERVER, message);
    assert_has(rig->events, "\"tx_id\":1");
    assert_int_equal(rig_count(rig, COUNTER_DNS_MALFORMED), 0);
    assert_int_equal(rig_count(rig, COUNTER_DNS_LOST_BYTES), message.length - 7 + 23);
    rig_free(rig);
}

TEST(bad_messages_are_counted)
{
    const struct {
        struct slice wire;
        enum counter anomaly;
    } cases[] = {
        {SLICE(QUERY_HEADER "\3www"), COUNTER_DNS_MALFORMED},
        {SLICE(QUERY_HEADER "\xc1\0\0\1\0\1"), COUNTER_DNS_MALFORMED},
        {SLICE(QUERY_HEADER "\1a\xc0\x0e\0\1\0\1"), COUNTER_DNS_INFINITE_LOOP},
        {SLICE(QUERY_HEADER "\1a\xc0\x0c\0\1\0\1"), COUNTER_DNS_TOO_MANY_LABELS},
        {SLICE(QUERY_HEADER "\6sixsix\xc0\x0c\0\1\0\1"), COUNTER_DNS_NAME_TOO_LONG},
        {SLICE("\0\7\1\x40\0\0\0\0\0\0\0\0"), COUNTER_DNS_Z_FLAG},
        {SLICE("\0\7\x38\0\0\0\0\0\0\0\0\0"), COUNTER_DNS_INVALID_OPCODE},
        {response(), COUNTER_DNS_NOT_REQUEST},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new(APP_DNS, IP_UDP, 0);
        rig_send(rig, TO_SERVER, cases[i].wire);
        assert_int_equal(rig_count(rig, cases[i].anomaly), 1);
        rig_free(rig);
    }
    rig_send_spoilt(APP_DNS, IP_UDP, TO_CLIENT, response());
}

TEST(the_probe_is_strict_off_port_53)
{
    struct slice padded = JOIN(QUERY, SLICE("junk")), framed = wire_vector(2, QUERY);
    assert_int_equal(probe(APP_DNS, IP_UDP, 53, padded), PROBE_CLIENT);
    assert_int_equal(probe(APP_DNS, IP_UDP, 54, padded), PROBE_NO);
    assert_int_equal(probe(APP_DNS, IP_UDP, 54, QUERY), PROBE_CLIENT);
    assert_int_equal(probe(APP_DNS, IP_UDP, 54, response()), PROBE_SERVER);
    struct slice dnscrypt = SLICE(QUERY_HEADER "\0012\015dnscrypt-cert\3org\0\0\x10\0\1");
    assert_int_equal(probe(APP_DNS, IP_UDP, 53, dnscrypt), PROBE_CLIENT);
    assert_int_equal(probe(APP_DNS, IP_UDP, 443, dnscrypt), PROBE_NO);
    assert_int_equal(probe(APP_DNS, IP_UDP, 137, QUERY), PROBE_NO);
    assert_int_equal(probe(APP_DNS, IP_UDP, 5353, QUERY), PROBE_NO);
    assert_int_equal(probe(APP_DNS, IP_UDP, 5355, QUERY), PROBE_NO);
    assert_int_equal(probe(APP_DNS, IP_TCP, 53, slice_head(framed, 20)), PROBE_CLIENT);
    assert_int_equal(probe(APP_DNS, IP_TCP, 54, slice_head(framed, 20)), PROBE_MORE);
    assert_int_equal(probe(APP_DNS, IP_TCP, 53, SLICE("SSH-2.0-OpenSSH_9.2\r\n")), PROBE_NO);
}

TEST(keywords)
{
    static const struct rule_case cases[] = {
        {"dns.opcode:0;", MATCHES}, {"dns.opcode:!0;", MISSES},       {"dns.rcode:3;", MATCHES},
        {"dns.rcode:>3;", MISSES},  {"dns.rcode:NXDOMAIN;", MATCHES}, {"dns.rrtype:txt;", MATCHES},
        {"dns.rrtype:6;", MISSES},  {"dns.rrtype:NOSUCH;", REFUSED},
    };
    rig_check_rules(APP_DNS, IP_UDP, cases, COUNT_OF(cases), exchange);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_expanded_into_their_sections),
        cmocka_unit_test(events_of_version_2),
        cmocka_unit_test(events_of_version_3),
        cmocka_unit_test(binary_names_are_spelt_out),
        cmocka_unit_test(streams_may_be_cut_anywhere),
        cmocka_unit_test(streams_go_on_after_gaps),
        cmocka_unit_test(bad_messages_are_counted),
        cmocka_unit_test(the_probe_is_strict_off_port_53),
        cmocka_unit_test(keywords),
    };
    return cmocka_run_group_tests(tests, NULL, wire_free);
}

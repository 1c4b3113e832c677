#include "numbers/tls.h"
#include "rig.h"
#include "wire.h"

#define CHANGE_CIPHER SLICE("\x14\3\3\0\1\1")
#define APPLICATION_DATA SLICE("\x17\3\3\0\4data")

static struct slice record(struct slice body)
{
    return JOIN(SLICE("\x16\3\3"), wire_vector(2, body));
}

static struct slice der(uint8_t tag, struct slice content)
{
    return JOIN(wire_number(1, tag), content.length < 128
                                         ? wire_vector(1, content)
                                         : JOIN(SLICE("\x82"), wire_vector(2, content)));
}

static struct slice attribute(uint8_t type, uint8_t tag, struct slice value)
{
    return der(0x30, JOIN(der(6, JOIN(SLICE("\x55\4"), wire_number(1, type))), der(tag, value)));
}

static struct slice certificate(struct slice subject)
{
    struct slice names = der(0x30, JOIN(der(0x82, SLICE("a.test")), der(0x87, SLICE("\1\2\3\4"))));
    struct slice extension = der(0x30, JOIN(der(6, SLICE("\x55\x1d\x11")), der(4, names)));
    struct slice dates = JOIN(der(23, SLICE("200229120000Z")), der(24, SLICE("20510101000000Z")));
    return der(0x30, der(0x30, JOIN(der(0xa0, der(2, SLICE("\2"))), der(2, SLICE("\0\xab")),
                                    der(0x30, SLICE("")),
                                    der(0x30, der(0x31, attribute(3, 19, SLICE("Root")))),
                                    der(0x30, dates), der(0x30, subject), der(0x30, SLICE("")),
                                    der(0xa3, der(0x30, extension)))));
}

static struct slice chain(struct slice subject)
{
    struct slice list = JOIN(wire_vector(3, certificate(subject)), wire_vector(3, SLICE("second")));
    return wire_handshake(11, wire_vector(3, list));
}

static struct slice server_hello(struct slice session, struct slice extensions)
{
    return wire_handshake(2,
                          JOIN(SLICE("\3\3"), wire_repeat(SLICE("s"), 32), wire_vector(1, session),
                               SLICE("\0\x2f\0"), wire_vector(2, extensions)));
}

static struct slice server_flight(void)
{
    struct slice subject = JOIN(der(0x31, attribute(6, 19, SLICE("FR"))),
                                der(0x31, attribute(3, 12, SLICE("example.org"))));
    struct slice messages = JOIN(server_hello(SLICE(""), wire_extension(0xff01, SLICE("\0"))),
                                 chain(subject), wire_handshake(12, SLICE("key")));
    return JOIN(record(slice_head(messages, 100)), record(slice_from(messages, 100)));
}

static void handshake(struct rig *rig)
{
    struct slice hello = wire_client_hello(SLICE(""));
    rig_send(rig, TO_SERVER, JOIN(record(slice_head(hello, 2)), record(slice_from(hello, 2))));
    rig_send(rig, TO_CLIENT, server_flight());
    rig_send(
        rig, TO_SERVER,
        JOIN(record(wire_handshake(16, SLICE("key"))), CHANGE_CIPHER, record(SLICE("\1\0\0\1?"))));
}

TEST(a_handshake_may_be_cut_anywhere)
{
    for (size_t cut = 0; cut < 200; cut++) {
        struct rig *rig = rig_new(APP_TLS, IP_TCP, cut);
        handshake(rig);
        assert_has(rig->buffers, "tls.sni=example.org\n");
        assert_has(rig->buffers, "tls.random_time=time\n");
        assert_has(rig->buffers, "tls.alpn=h2\ntls.alpn=h3\n");
        assert_has(rig->buffers, "ja3.string=" CLIENT_JA3 "\nja3.hash=" CLIENT_JA3_HASH "\n");
        assert_has(rig->buffers, "ja4.hash=t" CLIENT_JA4 "\n");
        assert_has(rig->buffers, "ja3s.string=771,47,65281\n");
        assert_has(rig->buffers, "tls.cert_subject=C=FR, CN=example.org\ntls.cert_issuer=CN=Root\n"
                                 "tls.cert_serial=00:AB\n");
        assert_has(rig->buffers, "tls.subjectaltname=a.test\ntls.subjectaltname=1.2.3.4\n");
        assert_has(rig->buffers, "tls.certs=second\n");
        assert_false(rig->context.encrypted);
        rig_send(rig, TO_CLIENT, APPLICATION_DATA);
        assert_true(rig->context.encrypted);
        assert_has(rig->events, "\"notbefore\":\"2020-02-29T12:00:00\",\"notafter\":"
                                "\"2051-01-01T00:00:00\",\"sni\":\"example.org\",\"version\":"
                                "\"TLS 1.2\",\"ja3\":{\"hash\":\"" CLIENT_JA3_HASH);
        size_t logged = rig->events.length;
        rig_finish(rig);
        assert_int_equal(rig->events.length, logged);
        rig_free(rig);
    }
}

TEST(names_are_written_as_suricata_writes_them)
{
    struct slice subject =
        JOIN(der(0x31, JOIN(attribute(10, 20, SLICE("o")), attribute(5, 19, SLICE("1")))),
             der(0x31, attribute(97, 4, SLICE("\xab"))),
             der(0x31, attribute(3, 30, SLICE("\0a\0\xe9\x20\xac"))));
    struct rig *rig = rig_new(APP_TLS, IP_TCP, 0);
    rig_send(rig, TO_SERVER, record(chain(subject)));
    assert_has(rig->buffers, "=O=o + serialNumber=1, OID(2.5.4.97)=AB, CN=a\xc3\xa9\xe2\x82\xac\n");
    assert_has(rig->alerts, "\"client\":{\"subject\":\"O=o + ");
    rig_free(rig);
}

TEST(sessions_without_a_certificate_are_logged)
{
    struct rig *rig = rig_new(APP_TLS, IP_TCP, 0);
    rig_send(rig, TO_SERVER, record(wire_client_hello(SLICE(""))));
    rig_send(rig, TO_CLIENT, record(server_hello(SLICE("id"), SLICE(""))));
    rig_finish(rig);
    assert_has(rig->events, "\"tls\":{\"session_resumed\":true,\"sni\":\"example.org\"");
    rig_free(rig);
}

TEST(early_data_does_not_end_inspection)
{
    struct rig *rig = rig_new(APP_TLS, IP_TCP, 0);
    rig_send(rig, TO_SERVER, record(wire_client_hello(wire_extension(42, SLICE("")))));
    rig_send(rig, TO_SERVER, JOIN(CHANGE_CIPHER, APPLICATION_DATA));
    assert_false(rig->context.encrypted);
    rig_send(rig, TO_CLIENT, record(server_hello(SLICE("id"), wire_extension(43, SLICE("\3\4")))));
    rig_send(rig, TO_CLIENT, APPLICATION_DATA);
    assert_true(rig->context.encrypted);
    assert_has(rig->events, "\"tls\":{\"sni\":\"example.org\",\"version\":\"TLS 1.3\"");
    rig_free(rig);
}

TEST(inspection_goes_on_when_asked_or_after_a_gap)
{
    for (int asked = 0; asked < 2; asked++) {
        struct rig *rig = rig_new(APP_TLS, IP_TCP, 0);
        rig->config.inspect_encrypted = asked;
        if (!asked) {
            rig_gap(rig, TO_CLIENT, 1000);
            rig_send(rig, TO_CLIENT, SLICE("no record"));
            assert_int_equal(rig_count(rig, COUNTER_TLS_LOST_BYTES), 9);
        }
        handshake(rig);
        rig_send(rig, TO_CLIENT, APPLICATION_DATA);
        assert_has(rig->events, "\"issuerdn\":\"CN=Root\"");
        assert_false(rig->context.encrypted);
        rig_free(rig);
    }
}

TEST(bad_records_are_counted)
{
    struct slice name = wire_extension(0, SLICE("\0\4\0\0\1x"));
    struct slice protocols = wire_extension(16, wire_vector(2, wire_repeat(SLICE("\1x"), 33)));
    const struct {
        struct slice bytes;
        enum counter counter;
    } cases[] = {
        {SLICE("\x19\3\3\0\0"), COUNTER_TLS_INVALID_RECORD_TYPE},
        {SLICE("\x16\4\3\0\0"), COUNTER_TLS_INVALID_RECORD_VERSION},
        {SLICE("\x16\3\3\xff\0"), COUNTER_TLS_INVALID_RECORD_LENGTH},
        {SLICE("\x18\3\3\0\3\1\x40\0"), COUNTER_TLS_HEARTBEAT_OVERFLOW},
        {SLICE("\x80\1\1\0\2"), COUNTER_TLS_INVALID_SSLV2_HEADER},
        {record(wire_handshake(1, SLICE("\3\3"))), COUNTER_TLS_INVALID_HANDSHAKE},
        {record(wire_client_hello(name)), COUNTER_TLS_MULTIPLE_SNI},
        {record(wire_client_hello(SLICE("\0\5\0\7"))), COUNTER_TLS_HANDSHAKE_LENGTH},
        {record(wire_client_hello(protocols)), COUNTER_TLS_TOO_MANY_VALUES},
        {record(chain(SLICE("junk"))), COUNTER_TLS_CERTIFICATE_SUBJECT},
        {JOIN(record(SLICE("\x0b\xff\0\0")),
              wire_repeat(record(wire_repeat(SLICE("x"), 16384)), 9)),
         COUNTER_TLS_HANDSHAKE_TOO_LONG},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct rig *rig = rig_new(APP_TLS, IP_TCP, i % 2);
        rig_send(rig, TO_SERVER, cases[i / 2].bytes);
        assert_int_equal(rig_count(rig, cases[i / 2].counter), 1);
        rig_free(rig);
    }
    rig_send_spoilt(APP_TLS, IP_TCP, TO_SERVER, record(wire_client_hello(SLICE(""))));
    rig_send_spoilt(APP_TLS, IP_TCP, TO_CLIENT, server_flight());
}

TEST(keywords)
{
    static const struct rule_case cases[] = {
        {"tls.version:1.2;", MATCHES},
        {"tls.version:0x0304; tls.sni; content:\"example\";", MATCHES},
        {"tls.version:1.1;", MISSES},
        {"tls.version:1.4;", REFUSED},
        {"ssl_version:sslv2, tls1.2;", MATCHES},
        {"ssl_version:!tls1.2,!tls1.3;", MISSES},
        {"ssl_version:sslv2 tls1.2;", MATCHES},
        {"ssl_version:tls2;", REFUSED},
        {"ssl_state:server_hello; tls.cert_issuer; content:\"Root\";", MATCHES},
        {"ssl_state:client_keyx; tls.sni; content:\"example\";", MATCHES},
        {"ssl_state:unknown|server_keyx;", MATCHES},
        {"ssl_state:unknown;", MISSES},
        {"tls.subject:\"CN=example\"; tls.issuerdn:!\"Other\";", MATCHES},
        {"tls.issuerdn:!\"Root\";", MISSES},
        {"tls.fingerprint:\"00:11\";", REFUSED},
        {"tls.cert_chain_len:2;", MATCHES},
        {"tls.cert_chain_len:>2;", MISSES},
        {"tls_cert_notbefore:2020-02-29T12:00;", MATCHES},
        {"tls_cert_notbefore:1582977600;", MATCHES},
        {"tls_cert_notbefore:<2020-02;", MISSES},
        {"tls_cert_notbefore:<2025;", MISSES},
        {"tls_cert_notafter:2050-01<>2052-06-01;", MATCHES},
        {"tls_cert_notafter:>2020-13;", REFUSED},
        {"tls_cert_valid;", MATCHES},
        {"tls_cert_expired;", MISSES},
    };
    rig_check_rules(APP_TLS, IP_TCP, cases, COUNT_OF(cases), handshake);
}

#define SSL2_HELLO SLICE("\x80\x0c\1\0\2\0\3\0\0\0\0\1\0\x80")

static void old_handshake(struct rig *rig)
{
    rig_send(rig, TO_SERVER, SSL2_HELLO);
    rig_send(rig, TO_CLIENT, server_flight());
}

TEST(a_hello_of_ssl_2_may_start_tls)
{
    static const struct rule_case cases[] = {
        {"ssl_version:sslv2; ssl_state:client_hello;", MATCHES},
        {"tls.cert_serial; content:\"AB\";", MATCHES},
    };
    rig_check_rules(APP_TLS, IP_TCP, cases, COUNT_OF(cases), old_handshake);
}

TEST(the_probe_tells_the_sender)
{
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, record(wire_client_hello(SLICE("")))), PROBE_CLIENT);
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, server_flight()), PROBE_SERVER);
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, APPLICATION_DATA), PROBE_EITHER);
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, SSL2_HELLO), PROBE_CLIENT);
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, SLICE("\x16\3")), PROBE_MORE);
    assert_int_equal(probe(APP_TLS, IP_TCP, 1, SLICE("\x16\3\7")), PROBE_NO);
    assert_int_equal(probe(APP_TLS, IP_TCP, 443, SLICE("G")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handshake_may_be_cut_anywhere),
        cmocka_unit_test(names_are_written_as_suricata_writes_them),
        cmocka_unit_test(sessions_without_a_certificate_are_logged),
        cmocka_unit_test(early_data_does_not_end_inspection),
        cmocka_unit_test(inspection_goes_on_when_asked_or_after_a_gap),
        cmocka_unit_test(bad_records_are_counted),
        cmocka_unit_test(keywords),
        cmocka_unit_test(a_hello_of_ssl_2_may_start_tls),
        cmocka_unit_test(the_probe_tells_the_sender),
    };
    return cmocka_run_group_tests(tests, NULL, wire_free);
}

#include "numbers/ssh.h"
#include "../tls/rig.h"
#include "../tls/wire.h"

#define NEW_KEYS SLICE("\0\0\0\4\2\x15..")

static struct slice offer(void)
{
    static const char *const names[] = {"k1,k2", "host", "ec", "es", "mc",
                                        "ms",    "cc",   "cs", "",   ""};
    struct slice body = JOIN(SLICE("\0\x14"), wire_repeat(SLICE("c"), 16));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        body = JOIN(body, wire_vector(4, slice_of_string(names[i])));
    return wire_vector(4, body);
}

static struct slice client_flight(void)
{
    return JOIN(SLICE("SSH-2.0-Client_1 a comment\r\n"), offer(), NEW_KEYS);
}

static void exchange(struct rig *rig)
{
    rig_send(rig, TO_SERVER, client_flight());
    rig_send(rig, TO_CLIENT, JOIN(SLICE("Welcome\r\nSSH-1.99-Server\n"), offer()));
}

TEST(an_exchange_may_be_cut_anywhere)
{
    for (size_t cut = 0; cut < 100; cut++) {
        struct rig *rig = rig_new(APP_SSH, IP_TCP, cut);
        exchange(rig);
        assert_slice_equal(text_slice(&rig->buffers),
                           SLICE("ssh.proto=2.0\nssh.software=Client_1\n"
                                 "ssh.hassh.string=k1,k2;ec;mc;cc\n"
                                 "ssh.hassh=c71c0530ce21588cfe92aed910ed9828\n"
                                 "ssh.proto=1.99\nssh.software=Server\n"
                                 "ssh.hassh.server.string=k1,k2;es;ms;cs\n"
                                 "ssh.hassh.server=26adf5b493ff1974fbcf727bb52d8808\n"));
        assert_false(rig->context.encrypted);
        rig_send(rig, TO_CLIENT, NEW_KEYS);
        assert_true(rig->context.encrypted);
        assert_has(rig->events,
                   "\"server\":{\"proto_version\":\"1.99\",\"software_version\":"
                   "\"Server\",\"hassh\":{\"hash\":\"26adf5b493ff1974fbcf727bb52d8808\"");
        rig_free(rig);
    }
}

TEST(a_long_banner_is_cut)
{
    struct rig *rig = rig_new(APP_SSH, IP_TCP, 7);
    rig_send(rig, TO_SERVER,
             JOIN(SLICE("SSH-2.0-"), wire_repeat(SLICE("x"), 999), SLICE("\n"), offer()));
    assert_int_equal(rig_count(rig, COUNTER_SSH_LONG_BANNER), 1);
    assert_has(rig->buffers, "xxx\nssh.hassh.string=k1,k2;");
    rig_finish(rig);
    assert_has(rig->events, "\"ssh\":{\"client\":{\"proto_version\":\"2.0\"");
    rig_free(rig);
}

TEST(bad_packets_and_gaps_are_counted)
{
    struct rig *rig = rig_new(APP_SSH, IP_TCP, 0);
    rig_send(rig, TO_SERVER, SLICE("SSH-2.0-x\n\0\0\0\1..rest"));
    assert_int_equal(rig_count(rig, COUNTER_SSH_INVALID_RECORD), 1);
    rig_send(rig, TO_CLIENT, SLICE("SSH-2.0-x\n\0\1\0\2.\x14"));
    assert_int_equal(rig_count(rig, COUNTER_SSH_LONG_KEX_RECORD), 1);
    rig_gap(rig, TO_CLIENT, 65536);
    rig_send(rig, TO_CLIENT, offer());
    assert_has(rig->buffers, "ssh.hassh.server.string=");
    rig_gap(rig, TO_CLIENT, 1);
    rig_send(rig, TO_CLIENT, SLICE("lost"));
    assert_int_equal(rig_count(rig, COUNTER_SSH_LOST_BYTES), 8);
    rig_free(rig);
    rig_send_spoilt(APP_SSH, IP_TCP, TO_SERVER, client_flight());
}

TEST(keywords)
{
    static const struct rule_case cases[] = {
        {"ssh.protoversion:1.99;", MATCHES},
        {"ssh.protoversion:1.9;", MISSES},
        {"ssh.protoversion:2_compat; ssh.softwareversion:\"Serv\";", MATCHES},
        {"ssh.protoversion:new;", REFUSED},
        {"ssh.softwareversion:\"erver\";", MISSES},
        {"ssh.software; content:\"Client\"; ssh.hassh.string; content:\"ec\";", MATCHES},
    };
    rig_check_rules(APP_SSH, IP_TCP, cases, COUNT_OF(cases), exchange);
}

TEST(the_probe_wants_a_banner)
{
    assert_int_equal(probe(APP_SSH, IP_TCP, 1, SLICE("SS")), PROBE_MORE);
    assert_int_equal(probe(APP_SSH, IP_TCP, 1, SLICE("SSH-")), PROBE_EITHER);
    assert_int_equal(probe(APP_SSH, IP_TCP, 22, SLICE("SSL")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exchange_may_be_cut_anywhere),  cmocka_unit_test(a_long_banner_is_cut),
        cmocka_unit_test(bad_packets_and_gaps_are_counted), cmocka_unit_test(keywords),
        cmocka_unit_test(the_probe_wants_a_banner),
    };
    return cmocka_run_group_tests(tests, NULL, wire_free);
}

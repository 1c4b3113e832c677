/* Actions, protocols, addresses, ports and variables. */
#include <stdio.h>

#include "loading.h"
#include "numbers/dcerpc.h"
#include "numbers/http.h"
#include "numbers/smb.h"
#include "numbers/websocket.h"

static const struct rule *with_header(const char *header)
{
    char text[512];
    (void)snprintf(text, sizeof text, "%s (sid:1;)", header);
    return load_rule(text);
}

static bool has(const struct address_set *set, const char *text)
{
    struct address address;
    uint8_t version = 0;
    assert_true(address_parse(slice_of_string(text), &address, &version));
    return address_set_has(set, address, version);
}

TEST(actions_of_every_dialect)
{
    assert_int_equal(with_header("pass ip any any -> any any")->action, ACTION_PASS);
    assert_int_equal(with_header("block ip any any -> any any")->action, ACTION_DROP);
    assert_int_equal(with_header("rejectboth ip any any -> any any")->action, ACTION_REJECT);
    assert_int_equal(with_header("sdrop ip any any <> any any")->flags,
                     RULE_NO_ALERT | RULE_BOTH_WAYS);
    refused("alret ip any any -> any any (sid:1;)", "expected an action");
    assert_int_equal(refused("alert ip any any <- any any (sid:1;)", "->, <> or =>")->column, 18);
}

TEST(protocols_set_apps_and_transport)
{
    const struct rule *rule = with_header("alert http any any -> any any");
    assert_int_equal(rule->apps, APPS_HTTP | APP_BIT(APP_WEBSOCKET));
    assert_int_equal(rule->protocol, IP_TCP);
    assert_int_equal(with_header("alert quic any any -> any any")->protocol, IP_UDP);
    assert_int_equal(with_header("alert dns any any -> any any")->protocol, ANY_PROTOCOL);
    assert_int_equal(with_header("alert dcerpc any any -> any any")->apps,
                     APP_BIT(APP_DCERPC) | APP_BIT(APP_SMB));
    assert_int_equal(with_header("alert ip6 any any -> any any")->ip_version, 6);
    assert_int_equal(with_header("alert tcp-pkt any any -> any any")->flags, RULE_PACKET_ONLY);
    assert_int_equal(with_header("alert tcp any any -> any any")->apps, APPS_ANY);
    refused("alert iec104 any any -> any any (sid:1;)", "no parser for the protocol \"iec104\"");
}

TEST(addresses_are_normalised)
{
    const struct address_set *set =
        with_header("alert ip [10.0.1.0/255.255.255.0, 10.0.0.9/24, ![10.0.0.5, 10.0.0.7-10.0.0.9],"
                    "2001:db8::/32] any -> any any")
            ->source;
    assert_int_equal(set->counts[0], 3);
    assert_true(set->negated);
    assert_true(has(set, "10.0.0.0") && has(set, "10.0.0.6") && has(set, "10.0.1.255"));
    assert_false(has(set, "10.0.0.5") || has(set, "10.0.0.9") || has(set, "10.0.2.0"));
    assert_true(has(set, "2001:db8:ffff::1"));
    assert_false(has(set, "2001:db9::") || has(set, "::10.0.0.6"));
}

TEST(negation_covers_both_versions)
{
    const struct rule *rule = with_header("alert ip !0.0.0.0/1 any -> [0.0.0.0/0,::/0] any");
    assert_true(has(rule->source, "255.255.255.255") && has(rule->source, "ffff::"));
    assert_false(has(rule->source, "0.0.0.0"));
    assert_null(rule->destination);
    rule = with_header("alert ip !$EXTERNAL_NET any -> any any");
    assert_true(has(rule->source, "10.1.1.1"));
    assert_false(has(rule->source, "8.8.8.8"));
}

TEST(ports_agree_with_a_plain_reading)
{
    const struct port_set *set =
        with_header("alert tcp any [:10,5:20,!0,![7:9,!8],100,65000:,!65535] -> any any")
            ->source_ports;
    for (unsigned port = 0; port <= UINT16_MAX; port++)
        assert_int_equal(port_set_has(set, (uint16_t)port),
                         (port >= 1 && port <= 20 && port != 7 && port != 9) || port == 100 ||
                             (port >= 65000 && port < 65535));
    assert_int_equal(set->count, 5);
}

TEST(equal_sets_are_one_object)
{
    const struct ruleset *ruleset = load("alert tcp $HOME_NET 80 -> any any (sid:1;)\n"
                                         "alert tcp any any -> $HOME_NET 80 (sid:2;)\n");
    assert_non_null(ruleset->home_net);
    assert_ptr_equal(ruleset->rules[0]->source, ruleset->home_net);
    assert_ptr_equal(ruleset->rules[1]->destination, ruleset->home_net);
    assert_ptr_equal(ruleset->rules[0]->source_ports, ruleset->rules[1]->destination_ports);
}

TEST(variables_change_from_where_they_stand)
{
    const struct ruleset *ruleset = load("portvar WEB [80, 8080] # usual\n"
                                         "alert tcp any any -> any $WEB (sid:1;)\n"
                                         "var WEB 81\n"
                                         "alert tcp any any -> any $WEB (sid:2;)\n");
    assert_int_equal(ruleset->problem_count, 0);
    assert_true(port_set_has(ruleset->rules[0]->destination_ports, 8080));
    assert_false(port_set_has(ruleset->rules[1]->destination_ports, 8080));
}

TEST(bad_sets_are_refused)
{
    refused("alert ip !any any -> any any (sid:1;)", "excludes everything");
    refused("alert ip 10.0.0.0/33 any -> any any (sid:1;)", "source address");
    refused("alert ip 10.0.0.0/255.0.255.0 any -> any any (sid:1;)", "source address");
    refused("alert ip any any -> 10.0.0.1-::1 any (sid:1;)", "destination address");
    refused("alert tcp any 65536 -> any any (sid:1;)", "source port");
    refused("alert tcp any any -> any 9:8 (sid:1;)", "destination port");
    refused("alert tcp any any -> any [80 (sid:1;)", "lacks its `]`");
    refused("alert tcp any any -> any (sid:1;)", "destination port");
    refused("alert tcp $NOWHERE any -> any any (sid:1;)", "$NOWHERE is not defined");
    refused("var A [$A]\nalert tcp $A any -> any any (sid:1;)", "name itself");
}

TEST(variables_cannot_multiply_without_bound)
{
    struct text text = {0};
    text_add_string(&text, "var V0 1\n");
    for (int i = 1; i < 14; i++)
        text_format(&text, "var V%d [$V%d,$V%d,$V%d,$V%d]\n", i, i - 1, i - 1, i - 1, i - 1);
    text_format(&text, "alert tcp any $V13 -> any any (sid:1;)%c", 0);
    refused(text.data, "at most 65536 items");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_of_every_dialect),
        cmocka_unit_test(protocols_set_apps_and_transport),
        cmocka_unit_test(addresses_are_normalised),
        cmocka_unit_test(negation_covers_both_versions),
        cmocka_unit_test(ports_agree_with_a_plain_reading),
        cmocka_unit_test(equal_sets_are_one_object),
        cmocka_unit_test(variables_change_from_where_they_stand),
        cmocka_unit_test(bad_sets_are_refused),
        cmocka_unit_test(variables_cannot_multiply_without_bound),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}

/* The answer, for a program. Positions count from the start of a buffer's `hex`. */
#include "inquiry.h"

static void json_range(struct text *json, const char *key, struct step_range range)
{
    json_open_array(json, key);
    json_number(json, NULL, range.start);
    json_number(json, NULL, range.end);
    json_close_array(json);
}

static void json_step(struct text *json, const struct rule *rule, const struct exhibit *exhibit,
                      uint32_t step)
{
    bool held = step < exhibit->trace.passed,
         failed = exhibit->present && step == exhibit->trace.passed;
    json_open_object(json, NULL);
    json_bytes(json, "option", option_text(rule, exhibit->section->ops[step].span));
    json_string(json, "result", held ? "holds" : failed ? "fails" : "untried");
    if (held && exhibit_places(exhibit, step))
        json_range(json, "matched", exhibit->trace.matched[step]);
    if (failed && exhibit_places(exhibit, step))
        json_range(json, "searched", exhibit->trace.searched);
    if (failed && exhibit->stray.end)
        json_range(json, "content_at", exhibit->stray);
    json_close_object(json);
}

static void json_exhibit(struct text *json, const struct rule *rule, const struct exhibit *exhibit)
{
    json_open_object(json, NULL);
    json_string(json, "name", exhibit_name(exhibit));
    json_bool(json, "present", exhibit->present);
    if (exhibit->present) {
        struct text hex = {0};
        text_add_hex(&hex, text_slice(&exhibit->bytes));
        json_number(json, "offset", exhibit->origin);
        json_bytes(json, "hex", text_slice(&hex));
        text_free(&hex);
    }
    json_open_array(json, "options");
    for (uint32_t step = 0; exhibit->section && step < exhibit->section->op_count; step++)
        json_step(json, rule, exhibit, step);
    json_close_array(json);
    json_close_object(json);
}

static void json_ends(struct text *json, const struct flow_key *key, unsigned sender)
{
    static const char *const addresses[] = {"src_ip", "dest_ip"}, *const ports[] = {"src_port",
                                                                                    "dest_port"};
    struct text words = {0};
    add_ip_protocol(&words, key->protocol);
    json_bytes(json, "proto", text_slice(&words));
    for (unsigned end = 0; end < 2; end++) {
        words.length = 0;
        text_add_address(&words, key->addresses[sender ^ end], key->ip_version);
        json_bytes(json, addresses[end], text_slice(&words));
        if (carries_ports(key->protocol))
            json_number(json, ports[end], key->ports[sender ^ end]);
    }
    text_free(&words);
}

static void json_account(struct text *json, const struct rule *rule, const struct account *account)
{
    json_open_object(json, NULL);
    json_string(json, "cause", cause_table[account_cause(account)].name);
    if (account->key.ip_version)
        json_ends(json, &account->key, account->side);
    json_string(json, "app_proto", app_name(account->app));
    json_string(json, "direction", account->direction == TO_SERVER ? "to_server" : "to_client");
    if (account->frame_number)
        json_number(json, "pcap_cnt", account->frame_number);
    json_open_array(json, "obstacles");
    for (size_t i = 0; i < account->obstacles.count; i++) {
        const struct obstacle *obstacle = &account->obstacles.items[i];
        json_open_object(json, NULL);
        json_string(json, "cause", cause_table[obstacle->cause].name);
        json_bytes(json, "detail", text_slice(&obstacle->detail));
        if (obstacle->remedy.length)
            json_bytes(json, "remedy", text_slice(&obstacle->remedy));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "buffers");
    for (size_t i = 0; i < account->exhibits.count; i++)
        json_exhibit(json, rule, &account->exhibits.items[i]);
    json_close_array(json);
    json_close_object(json);
}

static void json_causes(struct text *json, const char *key, const uint64_t counts[CAUSE_COUNT])
{
    json_open_object(json, key);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (counts[cause])
            json_number(json, cause_table[cause].name, counts[cause]);
    json_close_object(json);
}

void answer_json(const struct subject *subject, const struct findings *findings, struct text *json)
{
    json_open_object(json, NULL);
    json_rule_name(json, subject->rule);
    json_bool(json, "fired", findings->alerts > 0);
    json_number(json, "alerts", findings->alerts);
    json_number(json, "matches", findings->matches);
    json_number(json, "packets", findings->packets);
    json_number(json, "flows", findings->flows);
    json_causes(json, "flows_by_cause", findings->flows_by_cause);
    json_causes(json, "flowless_packets_by_cause", findings->flowless_by_cause);
    json_number(json, "flows_beyond_limits", findings->flows_beyond_limits);
    json_bool(json, "limits_untested", findings->limits_untested);
    json_open_array(json, "closest");
    for (size_t i = 0; i < findings->closest.accounts.count; i++)
        json_account(json, subject->rule, findings->closest.accounts.items[i]);
    json_close_array(json);
    json_close_object(json);
    text_add_char(json, '\n');
}

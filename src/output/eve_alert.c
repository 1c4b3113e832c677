/* EVE's `alert` and `packet` events. */
#include "eve.h"
#include "sounder/captures.h"
#include "sounder/file.h"

static bool is_first_of_its_key(const struct rule *rule, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (slice_equal(rule_metadata_key(rule, i), rule_metadata_key(rule, index)))
            return false;
    return true;
}

static void add_metadata(struct text *json, const struct rule *rule)
{
    json_open_object(json, "metadata");
    for (size_t first = 0; first < rule->metadata_count; first++) {
        if (!is_first_of_its_key(rule, first))
            continue;
        json_key(json, rule_metadata_key(rule, first));
        json_open_array(json, NULL);
        for (size_t i = first; i < rule->metadata_count; i++)
            if (i == first ||
                slice_equal(rule_metadata_key(rule, i), rule_metadata_key(rule, first)))
                json_bytes(json, NULL, rule_metadata_value(rule, i));
        json_close_array(json);
    }
    json_close_object(json);
}

static void add_references(struct text *json, const struct rule *rule)
{
    json_open_array(json, "references");
    for (size_t i = 0; i < rule->reference_count; i++)
        json_bytes(json, NULL, rule->references[i]);
    json_close_array(json);
}

static void add_party(struct text *json, const char *role, const struct flow_key *key,
                      unsigned side)
{
    json_open_object(json, role);
    json_address(json, "ip", key->addresses[side], key->ip_version);
    if (protocol_has_ports(key->protocol))
        json_number(json, "port", key->ports[side]);
    json_close_object(json);
}

void eve_add_rule(const struct output *output, struct text *json, const struct match *match)
{
    const struct eve_alert_config *config = &((const struct eve_config *)output->config)->alert;
    const struct rule *rule = match->rule;
    const struct sighting *sighting = match->sighting;
    json_open_object(json, "alert");
    json_raw(json, "action", match_blocks(match) ? SLICE("\"blocked\"") : SLICE("\"allowed\""));
    json_number(json, "gid", rule->gid);
    json_number(json, "signature_id", rule->sid);
    json_number(json, "rev", rule->rev);
    json_bytes(json, "signature", rule->message);
    json_bytes(json, "category", rule->category);
    json_number(json, "severity", rule->priority);
    if ((rule->flags & (RULE_TARGET_SOURCE | RULE_TARGET_DESTINATION)) &&
        sighting->key->ip_version) {
        unsigned target = rule->flags & RULE_TARGET_SOURCE ? sighting->side : !sighting->side;
        add_party(json, "source", sighting->key, !target);
        add_party(json, "target", sighting->key, target);
    }
    if (config->references && rule->reference_count)
        add_references(json, rule);
    if (config->rule_metadata && rule->metadata_count)
        add_metadata(json, rule);
    if (config->rule_text)
        json_bytes(json, "rule", rule->text);
    if (sighting->notes)
        captures_write_context(sighting->notes->captures, json);
    eve_add_xff(json, &config->xff, match->likely ? match->likely : sighting->message);
    json_close_object(json);
}

static void add_transaction(const struct output *output, struct text *json, const struct rule *rule,
                            const struct message *message)
{
    const struct eve_config *config = output->config;
    const struct protocol *protocol = protocol_table[message->app];
    if (protocol->describe_alert)
        protocol->describe_alert(message, &config->protocols, json);
    else
        eve_describe(output, json, message);
    if (!(message->present & file_described()))
        return;
    json_open_array(json, "files");
    json_open_object(json, NULL);
    bool asks = rule->effects & EFFECT_STORES_FILES;
    file_describe(message, &(struct file_storage){.sid_count = asks, .sids = {rule->sid}}, json);
    json_close_object(json);
    json_close_array(json);
}

static void add_flow(struct page page, const struct sighting *sighting)
{
    const struct flow_key *key = sighting->key;
    unsigned client = client_side_of(sighting);
    json_open_object(page.text, "flow");
    eve_add_totals(page, sighting->totals);
    json_address(page.text, "src_ip", key->addresses[client], key->ip_version);
    json_address(page.text, "dest_ip", key->addresses[!client], key->ip_version);
    if (protocol_has_ports(key->protocol)) {
        json_number(page.text, "src_port", key->ports[client]);
        json_number(page.text, "dest_port", key->ports[!client]);
    }
    json_close_object(page.text);
}

static void add_payload(const struct output *output, struct text *json, const struct match *match)
{
    const struct eve_alert_config *config = &((const struct eve_config *)output->config)->alert;
    const struct sighting *sighting = match->sighting;
    struct slice payload = slice_head(match->payload, output->payload_limit);
    if (config->payload)
        json_base64(json, "payload", payload);
    if (config->payload_length)
        json_number(json, "payload_length", payload.length);
    if (config->payload_printable)
        json_printable(json, "payload_printable", payload);
    bool of_packet =
        !sighting->message && sighting->packet &&
        slice_equal(payload, slice_head(packet_payload(sighting->packet), output->payload_limit));
    json_number(json, "stream", sighting->key->protocol == IP_TCP && !of_packet);
}

void eve_alert(const struct output *output, struct page page, const struct match *match)
{
    const struct eve_alert_config *config = &((const struct eve_config *)output->config)->alert;
    const struct sighting *sighting = match->sighting;
    const struct message *message = match->likely ? match->likely : sighting->message;
    struct text *json = page.text;
    struct sighting described = *sighting;
    described.message = message;
    eve_begin(output, page,
              (struct eve_event){"alert", &described, sighting->side, .xff = &config->xff});

    bool has_transaction = message && message->transaction != TRANSACTION_NONE;
    if (has_transaction)
        json_number(json, "tx_id", message->transaction);
    if (match->likely && sighting->key->protocol == IP_TCP)
        json_bool(json, "tx_guessed", true);
    eve_add_rule(output, json, match);
    if (UNLIKELY(sighting->packet && sighting->packet->flags & PACKET_INNER))
        eve_add_tunnel(output->config, json, sighting);
    if (has_transaction && config->app_layer)
        add_transaction(output, json, match->rule, message);
    eve_add_apps(json, sighting);
    if (sighting->totals) {
        json_string(json, "direction",
                    sighting->direction == TO_SERVER ? "to_server" : "to_client");
        if (config->flow)
            add_flow(page, sighting);
    }
    if (output->payload_limit)
        add_payload(output, json, match);
    if (config->packet && sighting->packet)
        eve_add_packet(json, sighting->packet, SIZE_MAX);
    if (config->verdict && match->decision) {
        eve_add_verdict(json, sighting, match->decision);
    } else if (config->verdict) {
        json_open_object(json, "verdict");
        json_string(json, "action",
                    match->rule->action == ACTION_PASS ||
                            (sighting->notes && sighting->notes->passed)
                        ? "pass"
                        : "alert");
        json_close_object(json);
    }
    eve_end(json);
}

void eve_tagged(const struct output *output, struct page page, const struct sighting *sighting,
                uint64_t flow_id)
{
    eve_begin(output, page,
              (struct eve_event){"packet", sighting, sighting->side, .flow_id = flow_id});
    eve_add_packet(page.text, sighting->packet, SIZE_MAX);
    eve_end(page.text);
}

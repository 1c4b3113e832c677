/* What EVE's events have in common. */
#include "eve.h"

#include "shard/log.h"
#include "sounder/captures.h"

struct host {
    struct address address;
    uint8_t ip_version;
};

static struct slice without_port(struct slice text)
{
    if (slice_starts_with(text, SLICE("["))) {
        text = slice_from(text, 1);
        return slice_split(&text, ']');
    }
    struct slice rest = text, first = slice_split(&rest, ':');
    return slice_find_byte(rest, ':') == SLICE_NOT_FOUND ? first : text;
}

static bool forwarded_client(const struct xff_config *xff, const struct message *message,
                             struct host *client)
{
    if (!xff->enabled || !message)
        return false;
    const struct field *field = message_find(message, protocol_table[message->app]->forwarded_for);
    if (!field)
        return false;
    struct slice rest = field->value, item = slice_split(&rest, ',');
    while (!xff->forward && rest.length)
        item = slice_split(&rest, ',');
    return address_parse(without_port(slice_trim(item)), &client->address, &client->ip_version);
}

void eve_add_xff(struct text *json, const struct xff_config *xff, const struct message *message)
{
    struct host client;
    if (!xff->overwrite && forwarded_client(xff, message, &client))
        json_address(json, "xff", client.address, client.ip_version);
}

static void add_tuple(const struct eve_config *config, struct text *json, struct eve_event event)
{
    const struct flow_key *key = event.sighting->key;
    const struct packet *packet = event.sighting->packet;
    struct host hosts[] = {{key->addresses[0], key->ip_version},
                           {key->addresses[1], key->ip_version}};
    struct host client;
    if (event.xff && event.xff->overwrite &&
        forwarded_client(event.xff, event.sighting->message, &client))
        hosts[client_side_of(event.sighting)] = client;
    bool has_ports = protocol_has_ports(key->protocol);
    for (unsigned end = 0; end < 2; end++) {
        unsigned side = event.source ^ end;
        json_address(json, end ? "dest_ip" : "src_ip", hosts[side].address, hosts[side].ip_version);
        if (has_ports)
            json_number(json, end ? "dest_port" : "src_port", key->ports[side]);
    }
    if (config->version_8)
        json_number(json, "ip_v", key->ip_version);
    json_protocol(json, key->protocol);
    if (packet && packet_is_icmp(packet)) {
        json_number(json, "icmp_type", packet_icmp_type(packet));
        json_number(json, "icmp_code", packet_icmp_code(packet));
    } else if (!packet && !event.of_whole_flow &&
               (key->protocol == IP_ICMP || key->protocol == IP_ICMP6)) {
        json_number(json, "icmp_type", event.sighting->icmp[0]);
        json_number(json, "icmp_code", event.sighting->icmp[1]);
    }
}

static void add_vlans(struct text *json, const struct sighting *sighting)
{
    const struct flow_link *link = sighting->notes ? sighting->notes->link : NULL;
    const uint16_t *vlans = sighting->packet ? sighting->packet->vlans : link ? link->vlans : NULL;
    if (!vlans || !vlans[0])
        return;
    json_open_array(json, "vlan");
    for (size_t i = 0; i < COUNT_OF(link->vlans) && vlans[i]; i++)
        json_number(json, NULL, vlans[i]);
    uint16_t all[PACKET_MOST_TAGS];
    if (vlans[1] && sighting->packet && packet_vlan_tags(sighting->packet, all) == PACKET_MOST_TAGS)
        json_number(json, NULL, all[PACKET_MOST_TAGS - 1]);
    json_close_array(json);
}

/* The flowbits whose names begin with one of these go under `traffic`, without that start. */
static const struct variable_kind {
    const char *object, *key, *start;
    bool is_integer;
} variable_kinds[] = {
    {"traffic", "id", "traffic/id/", false},
    {"traffic", "label", "traffic/label/", false},
    {"metadata", "flowbits", "", false},
    {"metadata", "flowints", "", true},
};

static const struct variable_kind *kind_of(const struct flow_variable *variable)
{
    const struct variable_kind *kind = variable_kinds;
    while (kind->is_integer != variable->is_integer ||
           !slice_starts_with(variable->name, slice_of_string(kind->start)))
        kind++;
    return kind;
}

/* `open` is the object that the kinds before have left open, or NULL. Gives the same. */
static const char *add_variables(struct text *json, const struct flow_notes *notes,
                                 const struct variable_kind *kind, const char *open)
{
    struct flow_variable variable;
    bool begun = false;
    for (size_t i = 0; flow_notes_variable(notes, i, &variable); i++) {
        if (kind_of(&variable) != kind)
            continue;
        if (!open || strcmp(open, kind->object) != 0) {
            if (open)
                json_close_object(json);
            json_open_object(json, open = kind->object);
        }
        if (!begun)
            (kind->is_integer ? json_open_object : json_open_array)(json, kind->key);
        begun = true;
        if (kind->is_integer) {
            json_key(json, variable.name);
            json_number(json, NULL, variable.value);
        } else {
            json_bytes(json, NULL, slice_from(variable.name, strlen(kind->start)));
        }
    }
    if (begun)
        (kind->is_integer ? json_close_object : json_close_array)(json);
    return open;
}

static void add_flow_metadata(struct text *json, const struct sighting *sighting)
{
    const struct flow_notes *notes = sighting->notes;
    const char *open = NULL;
    for (size_t i = 0; i < COUNT_OF(variable_kinds); i++)
        open = add_variables(json, notes, &variable_kinds[i], open);
    if (captures_have_variables(notes->captures, sighting->frame_number)) {
        if (open && strcmp(open, "metadata") != 0)
            json_close_object(json);
        if (!open || strcmp(open, "metadata") != 0)
            json_open_object(json, open = "metadata");
        captures_write_variables(notes->captures, sighting->frame_number, json);
    }
    if (open)
        json_close_object(json);
}

static void add_file_name(const struct capture *capture, struct text *json, uint64_t frame_number)
{
    const char *name = capture && capture->source->file_of
                           ? capture->source->file_of(capture, frame_number)
                           : NULL;
    if (name)
        json_string(json, "pcap_filename", name);
}

void eve_open(const struct eve_config *config, struct page page, uint64_t time)
{
    if (config->prefix[0])
        text_add_string(page.text, config->prefix);
    text_add_char(page.text, '{');
    json_time(page.text, "timestamp", page.calendar, time);
}

void eve_begin(const struct output *output, struct page page, struct eve_event event)
{
    const struct eve_config *config = output->config;
    const struct outputs_options *options = output->options;
    const struct sighting *sighting = event.sighting;
    const struct packet *packet = sighting->packet;
    struct text *json = page.text;
    eve_open(config, page, sighting->time);
    uint64_t flow_id = event.flow_id ? event.flow_id : flow_id_of(sighting);
    if (flow_id)
        json_number(json, "flow_id", flow_id);
    if (sighting->parent_id)
        json_number(json, "parent_id", sighting->parent_id);
    if (options->live && options->interfaces && packet)
        json_string(json, "in_iface", options->interfaces[packet->interface]);
    else if (!options->live && sighting->frame_number)
        json_number(json, "pcap_cnt", sighting->frame_number);
    json_string(json, "event_type", event.type);
    add_vlans(json, sighting);
    if (sighting->key->ip_version)
        add_tuple(config, json, event);
    if (packet)
        json_string(json, "pkt_src", eve_packet_source(config, packet));
    else if (!event.of_whole_flow)
        json_string(json, "pkt_src",
                    sighting->frame_number ? "wire/pcap" : "stream (flow timeout)");
    if (config->metadata && sighting->notes &&
        (sighting->notes->variables.entries.length || sighting->notes->captures.length))
        add_flow_metadata(json, sighting);
    if (config->ethernet)
        eve_add_ether(config, json, event);
    if (config->community_id &&
        (sighting->totals || (flow_id && protocol_has_ports(sighting->key->protocol))))
        json_community_id(json, sighting, config->community_seed, config->version_8);
    if (config->sensor_name[0])
        json_string(json, "host", config->sensor_name);
    if (config->pcap_file)
        add_file_name(output->capture, json, sighting->frame_number);
}

void eve_end(struct text *json)
{
    text_add(json, SLICE("}\n"));
}

static void add_app(struct text *json, const char *key, enum app app)
{
    if (app != APP_UNKNOWN)
        json_string(json, key, protocol_table[app] ? protocol_table[app]->name : "failed");
}

void eve_add_app(struct text *json, enum app app)
{
    add_app(json, "app_proto", app);
}

void eve_add_apps(struct text *json, const struct sighting *sighting)
{
    const struct app_history *history = &sighting->history;
    eve_add_app(json, sighting->app);
    add_app(json, "app_proto_ts", history->by_direction[TO_SERVER]);
    add_app(json, "app_proto_tc", history->by_direction[TO_CLIENT]);
    if (history->original != sighting->app)
        add_app(json, "app_proto_orig", history->original);
    if (history->expected != sighting->app)
        add_app(json, "app_proto_expected", history->expected);
}

void eve_add_packet(struct text *json, const struct packet *packet, size_t limit)
{
    json_base64(json, "packet", slice_head(slice_of(packet->frame, packet->frame_length), limit));
    json_open_object(json, "packet_info");
    json_number(json, "linktype", link_number(packet->link));
    json_close_object(json);
}

void eve_add_totals(struct page page, const struct flow_totals *totals)
{
    json_number(page.text, "pkts_toserver", totals->packets[TO_SERVER]);
    json_number(page.text, "pkts_toclient", totals->packets[TO_CLIENT]);
    json_number(page.text, "bytes_toserver", totals->bytes[TO_SERVER]);
    json_number(page.text, "bytes_toclient", totals->bytes[TO_CLIENT]);
    json_time(page.text, "start", page.calendar, totals->start);
}

void eve_describe(const struct output *output, struct text *json, const struct message *message)
{
    const struct protocol *protocol = protocol_table[message->app];
    if (protocol && protocol->describe)
        protocol->describe(message, &((const struct eve_config *)output->config)->protocols, json);
}

static void eve_stats(const struct output *output, struct page page,
                      const struct sensor_figures *figures)
{
    struct eve_config *config = output->config;
    eve_open(config, page, figures->time);
    json_string(page.text, "event_type", "stats");
    stats_add_json(&config->stats, page, figures);
    if (config->sensor_name[0])
        json_string(page.text, "host", config->sensor_name);
    shard_log_add_aside(output->shard, page.text);
    eve_end(page.text);
}

const struct output_type output_eve = {
    .name = "eve-log",
    .help = "Alerts, flows and transactions as JSON",
    .filename = "eve.json",
    .transport = &transport_file,
    .framing = &framing_lines,
    .configure = eve_configure,
    .alert = eve_alert,
    .tagged = eve_tagged,
    .drop = eve_drop,
    .message = eve_message,
    .anomaly = eve_anomaly,
    .flow = eve_flow,
    .stats = eve_stats,
};

/* What EVE's events have in common. */
#include "eve.h"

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

static void add_tuple(struct text *json, struct eve_event event)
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
    json_raw(json, "proto", SLICE("\""));
    text_add_protocol(json, key->protocol);
    text_add_char(json, '"');
    if (packet && packet_is_icmp(packet)) {
        json_number(json, "icmp_type", packet_icmp_type(packet));
        json_number(json, "icmp_code", packet_icmp_code(packet));
    } else if (!packet && (key->protocol == IP_ICMP || key->protocol == IP_ICMP6)) {
        json_number(json, "icmp_type", event.sighting->icmp[0]);
        json_number(json, "icmp_code", event.sighting->icmp[1]);
    }
}

static void add_vlans(struct text *json, const struct packet *packet)
{
    json_open_array(json, "vlan");
    for (size_t i = 0; i < COUNT_OF(packet->vlans) && packet->vlans[i]; i++)
        json_number(json, NULL, packet->vlans[i]);
    json_close_array(json);
}

static struct slice packet_origin(const struct packet *packet)
{
    if (packet->flags & PACKET_REASSEMBLED)
        return SLICE("\"defrag\"");
    return packet->flags & PACKET_INNER ? SLICE("\"tunnel\"") : SLICE("\"wire/pcap\"");
}

void eve_begin(const struct output *output, struct page page, struct eve_event event)
{
    const struct eve_config *config = output->config;
    const struct outputs_options *options = output->options;
    const struct sighting *sighting = event.sighting;
    const struct packet *packet = sighting->packet;
    struct text *json = page.text;
    json_open_object(json, NULL);
    json_time(json, "timestamp", page.calendar, sighting->time);
    uint64_t flow_id = event.flow_id ? event.flow_id : flow_id_of(sighting);
    if (flow_id)
        json_number(json, "flow_id", flow_id);
    if (options->live && options->interfaces && packet)
        json_string(json, "in_iface", options->interfaces[packet->interface]);
    else if (!options->live && sighting->frame_number)
        json_number(json, "pcap_cnt", sighting->frame_number);
    json_string(json, "event_type", event.type);
    if (packet && packet->vlans[0])
        add_vlans(json, packet);
    if (sighting->key->ip_version)
        add_tuple(json, event);
    if (packet)
        json_raw(json, "pkt_src", packet_origin(packet));
    else if (strcmp(event.type, "flow") != 0)
        json_string(json, "pkt_src",
                    sighting->frame_number ? "wire/pcap" : "stream (flow timeout)");
    if (config->community_id &&
        (sighting->totals || (flow_id && protocol_has_ports(sighting->key->protocol))))
        json_community_id(json, sighting, config->community_seed);
    if (config->sensor_name[0])
        json_string(json, "host", config->sensor_name);
}

void eve_end(struct text *json)
{
    text_add(json, SLICE("}\n"));
}

void eve_add_app(struct text *json, enum app app)
{
    if (app != APP_UNKNOWN)
        json_string(json, "app_proto", protocol_table[app] ? protocol_table[app]->name : "failed");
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

const struct output_type output_eve = {
    .name = "eve-log",
    .help = "Alerts, flows and transactions as JSON",
    .filename = "eve.json",
    .transport = &transport_file,
    .framing = &framing_lines,
    .configure = eve_configure,
    .alert = eve_alert,
    .tagged = eve_tagged,
    .message = eve_message,
    .anomaly = eve_anomaly,
    .flow = eve_flow,
    .stats = eve_stats,
};

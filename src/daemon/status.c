/* The control socket's two large answers: every counter, and the overview that `top` draws. */
#include <netinet/in.h>

#include "parts.h"
#include "sounder/clock.h"

/* As in Suricata, decoder.ipv4 is a number, so decoder.ipv4.NAME goes under decoder.event. */
static void add_path(struct text *paths, enum counter counter)
{
    struct slice name = slice_of_string(counter_table[counter].name), rest = name;
    if (slice_equal(slice_split(&rest, '.'), SLICE("decoder")) &&
        slice_find_byte(rest, '.') != SLICE_NOT_FOUND)
        text_format(paths, "decoder.event.%.*s\n", SLICE_FORMAT(rest));
    else
        text_format(paths, "%.*s\n", SLICE_FORMAT(name));
}

/* Writes the counters whose paths begin with `prefix`, and empties those paths. */
static void add_branch(struct text *json, struct slice paths[COUNTER_LIMIT], struct slice prefix,
                       const struct counters *counters)
{
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter)) {
        struct slice path = paths[counter];
        if (!path.length || !slice_starts_with(path, prefix))
            continue;
        struct slice rest = slice_from(path, prefix.length);
        json_key(json, slice_split(&rest, '.'));
        if (rest.length) {
            json_open_object(json, NULL);
            add_branch(json, paths, slice_head(path, path.length - rest.length), counters);
            json_close_object(json);
        } else {
            json_number(json, NULL, counter_value(counters, counter));
            paths[counter].length = 0;
        }
    }
}

void status_add_counters(const struct daemon *daemon, struct text *json)
{
    struct engine_statistics statistics;
    daemon_statistics(daemon, &statistics);
    counters_add_all(&statistics.counters, &daemon->health.deltas);
    struct text lines = {0};
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        add_path(&lines, counter);
    struct slice paths[COUNTER_LIMIT] = {0}, rest = text_slice(&lines);
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        paths[counter] = slice_split(&rest, '\n');
    json_open_object(json, NULL);
    json_number(json, "uptime", daemon_uptime(daemon));
    add_branch(json, paths, SLICE(""), &statistics.counters);
    json_close_object(json);
    text_free(&lines);
}

static void add_end(struct text *json, const char *name, const struct flow_key *key, unsigned side)
{
    bool has_port = key->protocol != IPPROTO_ICMP && key->protocol != IPPROTO_ICMPV6;
    bool brackets = has_port && key->ip_version == 6;
    struct text end = {0};
    text_add_string(&end, brackets ? "[" : "");
    text_add_address(&end, key->addresses[side], key->ip_version);
    if (has_port)
        text_format(&end, "%s:%u", brackets ? "]" : "", key->ports[side]);
    json_bytes(json, name, text_slice(&end));
    text_free(&end);
}

static void add_ends(struct text *json, const struct flow_key *key, unsigned source)
{
    add_end(json, "source", key, source);
    add_end(json, "destination", key, !source);
}

static void add_hot_flows(struct text *json, const struct health *health)
{
    json_open_array(json, "hot_flows");
    for (size_t i = 0; i < health->hot_count; i++) {
        const struct hot_flow *flow = &health->hot_flows[i];
        json_open_object(json, NULL);
        add_ends(json, &flow->key, flow->client_side);
        if (protocol_table[flow->app])
            json_string(json, "app_proto", protocol_table[flow->app]->name);
        json_number(json, "bytes_per_second", flow->bytes);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_alerts(struct text *json, struct outputs *outputs)
{
    struct recent_alert alerts[RECENT_ALERTS];
    size_t count = outputs_recent_alerts(outputs, alerts);
    json_open_array(json, "latest_alerts");
    for (const struct recent_alert *alert = alerts; alert < alerts + count; alert++) {
        json_open_object(json, NULL);
        json_number(json, "time", alert->time / NANOSECONDS);
        json_number(json, "sid", alert->sid);
        json_number(json, "priority", alert->priority);
        json_string(json, "message", alert->message);
        add_ends(json, &alert->key, alert->side);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_interfaces(struct text *json, const struct sensor *sensor)
{
    struct interface_statistics interface;
    json_open_array(json, "interfaces");
    for (size_t i = 0; sensor_interface(sensor, i, &interface); i++) {
        json_open_object(json, NULL);
        json_string(json, "name", interface.name);
        json_bool(json, "up", interface.up);
        json_number(json, "ring_percent", interface.ring_percent);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_peers(struct text *json, const struct engine *engine)
{
    struct peer_statistics peer;
    json_open_array(json, "peers");
    for (size_t i = 0; engine_peer(engine, i, &peer); i++) {
        json_open_object(json, NULL);
        json_string(json, "name", peer.name);
        json_bool(json, "up", peer.alive);
        json_bool(json, "trains", peer.takes_trains);
        json_number(json, "room_percent", peer.room);
        json_number(json, "packets", peer.packets);
        json_number(json, "bytes", peer.bytes);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_workers(struct text *json, const struct engine_statistics *statistics)
{
    json_open_array(json, "workers");
    for (unsigned i = 0; i < statistics->worker_count; i++) {
        json_open_object(json, NULL);
        json_number(json, "packets", statistics->workers[i].packets);
        json_number(json, "busy_nanoseconds", statistics->workers[i].busy_nanoseconds);
        json_close_object(json);
    }
    json_close_array(json);
}

void status_add_overview(const struct daemon *daemon, struct text *json)
{
    static const struct {
        const char *name;
        enum counter counter;
    } totals[] = {
        {"packets", COUNTER_FRAMES},
        {"bytes", COUNTER_FRAME_BYTES},
        {"offered", COUNTER_CAPTURE_KERNEL_PACKETS},
        {"dropped", COUNTER_CAPTURE_KERNEL_DROPS},
        {"shed_bytes", COUNTER_SHED_BYTES},
        {"stream_bytes", COUNTER_TCP_BYTES},
        {"gap_bytes", COUNTER_TCP_GAP_BYTES},
        {"flows", COUNTER_FLOWS},
        {"flows_ended", COUNTER_FLOWS_ENDED},
        {"alerts", COUNTER_ALERTS},
        {"events_lost", COUNTER_OUTPUT_LOST},
        {"overflow_flows_sent", COUNTER_OVERFLOW_FLOWS_SENT},
        {"overflow_flows_received", COUNTER_OVERFLOW_FLOWS_RECEIVED},
        {"overflow_packets_received", COUNTER_OVERFLOW_PACKETS_RECEIVED},
    };
    struct engine_statistics statistics;
    daemon_statistics(daemon, &statistics);
    json_open_object(json, NULL);
    json_number(json, "nanoseconds", clock_steady() - daemon->started_at);
    json_number(json, "rules", daemon->rules.ruleset->count);
    json_bool(json, "reloading", daemon->reload.phase != RELOAD_IDLE);
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        json_number(json, totals[i].name, counter_value(&statistics.counters, totals[i].counter));
    health_add_overview(daemon, json);
    add_interfaces(json, daemon->sensor);
    add_peers(json, daemon->sensor->engine);
    add_workers(json, &statistics);
    add_hot_flows(json, &daemon->health);
    add_alerts(json, daemon->sensor->outputs);
    json_close_object(json);
}

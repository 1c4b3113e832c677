/* Every counter, and the gauges of health, in Prometheus's text format over HTTP. */
#include <inttypes.h>
#include <stdio.h>

#include "parts.h"
#include "sounder/memcaps.h"

static void add_family(struct text *out, const char *name, const char *type, const char *help)
{
    text_format(out, "# HELP sounder_%s %s\n# TYPE sounder_%s %s\n", name, help, name, type);
}

static void add_single(struct text *out, const char *name, const char *type, const char *help,
                       uint64_t value)
{
    add_family(out, name, type, help);
    text_format(out, "sounder_%s %" PRIu64 "\n", name, value);
}

static void add_counters(struct text *out, const struct counters *counters)
{
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter)) {
        if (counter_is_delta(counter))
            continue;
        char name[128];
        (void)snprintf(name, sizeof name, "%s_total", counter_table[counter].name);
        for (char *mark = name; (mark = strpbrk(mark, ".-"));)
            *mark = '_';
        add_single(out, name, "counter", counter_table[counter].help,
                   counter_value(counters, counter));
    }
}

static void add_workers(struct text *out, const struct engine_statistics *statistics)
{
    add_family(out, "worker_packets_total", "counter", "Packets that a worker tracked");
    for (unsigned i = 0; i < statistics->worker_count; i++)
        text_format(out, "sounder_worker_packets_total{worker=\"%u\"} %" PRIu64 "\n", i,
                    statistics->workers[i].packets);
    add_family(out, "worker_busy_seconds_total", "counter", "Time that a worker had work");
    for (unsigned i = 0; i < statistics->worker_count; i++)
        text_format(out, "sounder_worker_busy_seconds_total{worker=\"%u\"} %.3f\n", i,
                    (double)statistics->workers[i].busy_nanoseconds / 1e9);
}

static void add_labelled(struct text *out, const char *name, const char *label, const char *value,
                         uint64_t number)
{
    text_format(out, "sounder_%s{%s=\"", name, label);
    struct text printable = {0};
    text_add_printable(&printable, slice_of_string(value));
    for (size_t i = 0; i < printable.length; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            text_add_char(out, '\\');
        text_add_char(out, printable.data[i]);
    }
    text_free(&printable);
    text_format(out, "\"} %" PRIu64 "\n", number);
}

struct family {
    const char *name, *type, *help;
};

static void add_interfaces(struct text *out, const struct sensor *sensor)
{
    static const struct family families[] = {
        {"interface_packets_total", "counter", "Packets on an interface, the dropped included"},
        {"interface_drops_total", "counter", "Packets that did not fit in an interface's ring"},
        {"interface_ring_percent", "gauge", "How full an interface's ring is"},
        {"interface_up", "gauge", "Whether an interface is being captured"},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        add_family(out, families[family].name, families[family].type, families[family].help);
        struct interface_statistics each;
        for (size_t i = 0; sensor_interface(sensor, i, &each); i++) {
            const uint64_t values[] = {each.packets, each.drops, each.ring_percent, each.up};
            add_labelled(out, families[family].name, "interface", each.name, values[family]);
        }
    }
}

static void add_peers(struct text *out, const struct engine *engine)
{
    static const struct family families[] = {
        {"overflow_peer_up", "gauge", "Whether an overflow peer is neither silent nor unreachable"},
        {"overflow_peer_room_percent", "gauge", "A peer's room. At 0 it gets no new flows"},
        {"overflow_peer_packets_total", "counter", "Packets sent to a peer"},
        {"overflow_peer_bytes_total", "counter", "Bytes of the frames sent to a peer"},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        add_family(out, families[family].name, families[family].type, families[family].help);
        struct peer_statistics each;
        for (size_t i = 0; engine_peer(engine, i, &each); i++) {
            const uint64_t values[] = {each.alive, each.room, each.packets, each.bytes};
            add_labelled(out, families[family].name, "peer", each.name, values[family]);
        }
    }
}

static void add_memory(struct text *out, const struct sensor *sensor)
{
    struct text limits = {0};
    add_family(out, "memory_used_bytes", "gauge", "Memory that counts against a cap");
    add_family(&limits, "memory_limit_bytes", "gauge", "A memory cap, unless it is lifted");
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++) {
        struct memory_use use = memcap_read(memcap, sensor);
        text_format(out, "sounder_memory_used_bytes{cap=\"%s\"} %" PRIu64 "\n", memcap->name,
                    use.used);
        if (use.limit)
            text_format(&limits, "sounder_memory_limit_bytes{cap=\"%s\"} %" PRIu64 "\n",
                        memcap->name, use.limit);
    }
    text_add(out, text_slice(&limits));
    text_free(&limits);
}

static void add_health(struct text *out, const struct daemon *daemon,
                       const struct counters *counters)
{
    add_family(out, "build_info", "gauge", "Always 1, with the version as a label");
    add_labelled(out, "build_info", "version", daemon->options.release, 1);
    add_single(out, "rules_last_reload_timestamp_seconds", "gauge",
               "When the rules in use were loaded", daemon->rules.ruleset->loaded_at / NANOSECONDS);
    add_single(out, "rules_last_reload_successful", "gauge",
               "0 from a failed reload until one works", !daemon->health.reload_failed);
    uint64_t flows = counter_value(counters, COUNTER_FLOWS);
    add_single(out, "flows_open", "gauge", "Flows in the table",
               flows - MIN_OF(flows, counter_value(counters, COUNTER_FLOWS_ENDED)));
    add_single(out, "memory_cap_hits_total", "counter", "All that was lost at any memory cap",
               memcap_hits(counters));
    add_memory(out, daemon->sensor);
}

static void add_metrics(struct text *out, const struct daemon *daemon)
{
    struct engine_statistics statistics;
    daemon_statistics(daemon, &statistics);
    const struct ruleset *ruleset = daemon->rules.ruleset;
    add_single(out, "uptime_seconds", "gauge", "Time since capture began", daemon_uptime(daemon));
    add_single(out, "rules_loaded", "gauge", "Rules in use", ruleset->count);
    add_single(out, "rules_failed", "gauge", "Rules that were refused", ruleset->problem_count);
    add_single(out, "list_lines_skipped", "gauge", "Bad lines that the rules' lists left out",
               ruleset->list_lines_skipped);
    add_health(out, daemon, &statistics.counters);
    add_interfaces(out, daemon->sensor);
    add_peers(out, daemon->sensor->engine);
    add_workers(out, &statistics);
    add_counters(out, &statistics.counters);
}

/* NULL if the request is for the metrics. */
static const char *refusal_of(enum reading result, const struct metrics_request *request)
{
    if (result == READING_BAD)
        return "400 Bad Request";
    if (!slice_equal(request->method, SLICE("GET")))
        return "501 Not Implemented";
    return slice_equal(request->path, SLICE("/metrics")) ? NULL : "404 Not Found";
}

enum reading metrics_answer(struct daemon *daemon, struct client *client, struct slice *input)
{
    struct metrics_request request;
    enum reading result = metrics_request_take(input, &request);
    if (result == READING_PARTIAL)
        return result;
    const char *refusal = refusal_of(result, &request);
    struct text body = {0};
    if (refusal)
        text_add_string(&body, "Use GET /metrics\n");
    else
        add_metrics(&body, daemon);
    text_format(&client->output,
                "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                refusal ? refusal : "200 OK", body.length);
    text_add(&client->output, text_slice(&body));
    text_free(&body);
    client->leaving = true;
    return result;
}

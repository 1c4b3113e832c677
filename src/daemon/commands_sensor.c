/* Commands on the sensor itself: its state, settings and memory caps. */
#include <inttypes.h>

#include "commands.h"
#include "sounder/memcaps.h"

static bool tell_version(struct call *call)
{
    return call_say(call, call->daemon->options.version);
}

static bool tell_uptime(struct call *call)
{
    json_number(&call->message, NULL, daemon_uptime(call->daemon));
    return true;
}

static bool reopen_logs(struct call *call)
{
    daemon_reopen_logs(call->daemon);
    return call_say(call, "done");
}

static bool tell_counters(struct call *call)
{
    status_add_counters(call->daemon, &call->message);
    return true;
}

static bool tell_overview(struct call *call)
{
    status_add_overview(call->daemon, &call->message);
    return true;
}

static bool list_interfaces(struct call *call)
{
    struct text *json = &call->message;
    struct interface_statistics interface;
    size_t count = 0;
    json_open_object(json, NULL);
    json_open_array(json, "ifaces");
    for (; sensor_interface(call->daemon->sensor, count, &interface); count++)
        json_string(json, NULL, interface.name);
    json_close_array(json);
    json_number(json, "count", count);
    json_close_object(json);
    return true;
}

static bool tell_interface(struct call *call)
{
    const json_t *name = json_object_get(call->arguments, "iface");
    struct interface_statistics interface;
    for (size_t i = 0; sensor_interface(call->daemon->sensor, i, &interface); i++) {
        if (!document_is(name, interface.name))
            continue;
        struct text *json = &call->message;
        json_open_object(json, NULL);
        json_number(json, "pkts", interface.packets);
        json_number(json, "drop", interface.drops);
        json_number(json, "ring_percent", interface.ring_percent);
        json_bool(json, "up", interface.up);
        json_close_object(json);
        return true;
    }
    return call_refuse(call, "name one of the interfaces that iface-list gives");
}

static bool shut_down(struct call *call)
{
    daemon_stop(call->daemon);
    return call_say(call, "Closing Sounder");
}

static bool tell_running_mode(struct call *call)
{
    struct engine_statistics statistics;
    daemon_statistics(call->daemon, &statistics);
    return call_say(call, statistics.worker_count == 1 ? "single" : "autofp");
}

static bool tell_capture_mode(struct call *call)
{
    static const struct {
        const char *source, *mode;
    } modes[] = {{"nothing", "UNIX_SOCKET"},
                 {"files", "PCAP_FILE"},
                 {"pcap", "PCAP_DEV"},
                 {"nfq", "NFQ"},
                 {"xdp", "AF_XDP_DEV"}};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (strcmp(call->daemon->options.sensor->capture->source->name, modes[i].source) == 0)
            return call_say(call, modes[i].mode);
    return call_say(call, "AF_PACKET_DEV");
}

static bool tell_setting(struct call *call)
{
    const char *value = call->daemon->options.setting(
        call->daemon->options.context, call->daemon->rules.settings, call_text(call, "variable"));
    return value ? call_say(call, value) : call_refuse(call, "Unable to get value");
}

/* In the largest unit that divides it, so that memcap-set takes it back unchanged. */
static void add_cap(struct text *json, const struct memcap *memcap, const struct sensor *sensor)
{
    static const char *const units[] = {"", "kb", "mb", "gb"};
    struct memory_use memory = memcap_read(memcap, sensor);
    size_t unit = 0;
    for (; memory.limit % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
        memory.limit /= 1024;
    struct text value = {0};
    text_format(&value, "%" PRIu64 "%s", memory.limit, units[unit]);
    json_bytes(json, "value", memory.limit ? text_slice(&value) : SLICE("unlimited"));
    json_number(json, "used", memory.used);
    text_free(&value);
}

static bool list_caps(struct call *call)
{
    struct text *json = &call->message;
    json_open_array(json, NULL);
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++) {
        json_open_object(json, NULL);
        json_string(json, "name", memcap->name);
        add_cap(json, memcap, call->daemon->sensor);
        json_close_object(json);
    }
    json_close_array(json);
    return true;
}

/* NULL after a refusal. */
static const struct memcap *find_cap(struct call *call)
{
    static const struct {
        const char *name, *within;
    } shared[] = {{"stream", "stream-reassembly"},
                  {"applayer-proto-http", "stream-reassembly"},
                  {"ippair", "host"}};
    const char *name = call_text(call, "config");
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (strcmp(name, shared[i].name) != 0)
            continue;
        call_refuse(call, "%s has no cap of its own; it counts toward %s", name, shared[i].within);
        return NULL;
    }
    const struct memcap *memcap = memcap_named(slice_of_string(name));
    if (!memcap)
        call_refuse(call, "Memcap value not found. Use 'memcap-list' to show all");
    return memcap;
}

static bool show_cap(struct call *call)
{
    const struct memcap *memcap = find_cap(call);
    if (!memcap)
        return false;
    json_open_object(&call->message, NULL);
    add_cap(&call->message, memcap, call->daemon->sensor);
    json_close_object(&call->message);
    return true;
}

static bool set_cap(struct call *call)
{
    const struct memcap *memcap = find_cap(call);
    uint64_t limit = 0;
    if (!memcap)
        return false;
    if (!size_from_text(slice_of_string(call_text(call, "memcap")), &limit))
        return call_refuse(call, "memcap must be text that gives a size, such as 64mb");
    struct error error;
    for (struct sensor *sensor = NULL; (sensor = daemon_next_sensor(call->daemon, sensor));)
        if (!memcap_resize(memcap, sensor, limit, &error))
            return call_refuse(call, "%s", error.text);
    text_format(&call->message, "\"memcap value for '%s' updated: %" PRIu64 " %s\"", memcap->name,
                limit, limit ? "" : "(unlimited)");
    return true;
}

static bool refuse_bypass_figures(struct call *call)
{
    return call_refuse(call,
                       "bypassed traffic is not counted by interface; see xdp in dump-counters");
}

static bool tell_flow(struct call *call)
{
    uint64_t flow_id = 0;
    struct flow_totals totals;
    struct error error;
    if (!call_number(call, "flow_id", INT64_MAX, &flow_id))
        return false;
    if (!engine_find_flow(call->daemon->sensor->engine, flow_id, &totals, &error))
        return call_refuse(call, "%s", error.text);
    struct text *json = &call->message;
    json_open_object(json, NULL);
    json_number(json, "age",
                MAX_OF(totals.last, totals.start) / NANOSECONDS - totals.start / NANOSECONDS);
    json_number(json, "bytes_toclient", totals.bytes[TO_CLIENT]);
    json_number(json, "bytes_toserver", totals.bytes[TO_SERVER]);
    json_number(json, "pkts_toclient", totals.packets[TO_CLIENT]);
    json_number(json, "pkts_toserver", totals.packets[TO_SERVER]);
    json_close_object(json);
    return true;
}

const struct control_command sensor_commands[] = {
    {"version", "", "the sensor's version", tell_version},
    {"uptime", "", "seconds since capture began", tell_uptime},
    {"running-mode", "", "single with one worker, else autofp", tell_running_mode},
    {"capture-mode", "", "where the packets come from", tell_capture_mode},
    {"conf-get", "variable", "a setting, by its dotted key", tell_setting},
    {"reopen-log-files", "", "open every output again by its name", reopen_logs},
    {"dump-counters", "", "every counter", tell_counters},
    {"iface-list", "", "the interfaces", list_interfaces},
    {"iface-stat", "iface", "the packets and drops of one", tell_interface},
    {"overview", "", "what sounder top shows", tell_overview},
    {"get-flow-stats-by-id", "flow_id", "the packets and bytes of an open flow", tell_flow},
    {"memcap-list", "", "the caps on memory, and their use", list_caps},
    {"memcap-show", "config", "one of them", show_cap},
    {"memcap-set", "config memcap", "change it until the sensor ends", set_cap},
    {"shutdown", "", "inspect what was captured, flush the logs and end", shut_down},
    {"iface-bypassed-stat", "", NULL, refuse_bypass_figures},
    {0},
};

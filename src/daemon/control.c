/* The control socket's commands, with the names and answers of Suricata's. */
#include "parts.h"

struct call {
    struct daemon *daemon;
    struct client *client;
    const json_t *arguments;
    struct text message; /* one JSON value */
};

static bool say(struct call *call, const char *message)
{
    json_string(&call->message, NULL, message);
    return true;
}

static bool refuse(struct call *call, const char *why)
{
    return !say(call, why);
}

static bool tell_version(struct call *call)
{
    return say(call, call->daemon->options.version);
}

static bool tell_uptime(struct call *call)
{
    json_number(&call->message, NULL, daemon_uptime(call->daemon));
    return true;
}

static bool reload_and_wait(struct call *call)
{
    call->client->awaited_reload = reload_request(call->daemon);
    return true;
}

static bool reload_in_background(struct call *call)
{
    reload_request(call->daemon);
    return say(call, "done");
}

static bool tell_ruleset(struct call *call)
{
    const struct ruleset *ruleset = call->daemon->rules.ruleset;
    struct text *json = &call->message;
    json_open_array(json, NULL);
    json_open_object(json, NULL);
    json_number(json, "id", 0);
    json_number(json, "rules_loaded", ruleset->count);
    json_number(json, "rules_failed", ruleset->problem_count);
    json_number(json, "rules_skipped", ruleset->unmet_count);
    json_close_object(json);
    json_close_array(json);
    return true;
}

static bool reopen_logs(struct call *call)
{
    daemon_reopen_logs(call->daemon);
    return say(call, "done");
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
    return refuse(call, "name one of the interfaces that iface-list gives");
}

static bool shut_down(struct call *call)
{
    daemon_stop(call->daemon);
    return say(call, "Closing Sounder");
}

static bool list_commands(struct call *call);

static const struct control_command {
    const char *name;
    bool (*run)(struct call *call);
} commands[] = {
    {"command-list", list_commands},
    {"help", list_commands},
    {"version", tell_version},
    {"uptime", tell_uptime},
    {"reload-rules", reload_and_wait},
    {"ruleset-reload-rules", reload_and_wait},
    {"ruleset-reload-nonblocking", reload_in_background},
    {"ruleset-stats", tell_ruleset},
    {"reopen-log-files", reopen_logs},
    {"dump-counters", tell_counters},
    {"iface-list", list_interfaces},
    {"iface-stat", tell_interface},
    {"overview", tell_overview},
    {"shutdown", shut_down},
};

static bool list_commands(struct call *call)
{
    json_open_object(&call->message, NULL);
    json_open_array(&call->message, "commands");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        json_string(&call->message, NULL, commands[i].name);
    json_close_array(&call->message);
    json_number(&call->message, "count", COUNT_OF(commands));
    json_close_object(&call->message);
    return true;
}

static bool dispatch(struct call *call, const struct control_request *request)
{
    if (!request->command)
        return document_is(request->version, "0.2") || document_is(request->version, "0.1") ||
               refuse(call, "the protocol's version is 0.2");
    call->arguments = request->arguments;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (document_is(request->command, commands[i].name))
            return commands[i].run(call);
    return refuse(call, "unknown command; command-list names them all");
}

static void reply(struct call *call, bool good)
{
    struct text *output = &call->client->output;
    json_open_object(output, NULL);
    if (call->message.length)
        json_raw(output, "message", text_slice(&call->message));
    json_string(output, "return", good ? "OK" : "NOK");
    json_close_object(output);
    text_add_char(output, '\n');
    text_free(&call->message);
}

enum reading control_answer(struct daemon *daemon, struct client *client, struct slice *input)
{
    struct control_request request;
    enum reading result = control_request_take(input, &request);
    if (result == READING_PARTIAL)
        return result;
    struct call call = {.daemon = daemon, .client = client};
    bool good = result == READING_WHOLE
                    ? dispatch(&call, &request)
                    : refuse(&call, "expected a short JSON object with a version or a command");
    if (result == READING_WHOLE)
        json_decref(request.whole);
    if (!client->awaited_reload)
        reply(&call, good);
    return result;
}

void control_reload_ended(struct daemon *daemon, uint64_t number, const char *failure)
{
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct call call = {.client = &daemon->servers[CONTROL_SERVER].clients[i]};
        if (!call.client->awaited_reload || call.client->awaited_reload > number)
            continue;
        call.client->awaited_reload = 0;
        reply(&call, failure ? refuse(&call, failure) : say(&call, "done"));
    }
}

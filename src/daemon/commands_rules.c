/* Commands on the rule set. */
#include <time.h>

#include "commands.h"

static bool reload_and_wait(struct call *call)
{
    call->client->awaited_reload = reload_request(call->daemon);
    return true;
}

static bool reload_in_background(struct call *call)
{
    reload_request(call->daemon);
    return call_say(call, "done");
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

static bool tell_reload_time(struct call *call)
{
    uint64_t time = call->daemon->rules.ruleset->loaded_at;
    struct tm date = {0};
    char day[32], zone[8];
    localtime_r(&(time_t){(time_t)(time / NANOSECONDS)}, &date);
    (void)strftime(day, sizeof day, "%FT%T", &date);
    (void)strftime(zone, sizeof zone, "%z", &date);
    text_format(&call->message, "[{\"id\":0,\"last_reload\":\"%s.%06u%s\"}]", day,
                (unsigned)(time % NANOSECONDS / 1000), zone);
    return true;
}

static bool list_failed_rules(struct call *call)
{
    const struct ruleset *ruleset = call->daemon->rules.ruleset;
    struct text *json = &call->message;
    json_open_array(json, NULL);
    for (size_t i = 0; i < ruleset->problem_count; i++) {
        const struct rule_problem *problem = &ruleset->problems[i];
        json_open_object(json, NULL);
        json_number(json, "tenant_id", 0);
        json_bytes(json, "rule", problem->text);
        json_string(json, "filename", problem->file);
        json_number(json, "line", problem->line);
        json_string(json, "error", problem->cause);
        json_close_object(json);
    }
    json_close_array(json);
    return true;
}

static bool refuse_tenants(struct call *call)
{
    return call_refuse(
        call, "there are no tenants: one rule set serves all traffic; run a sensor for each");
}

const struct control_command rule_commands[] = {
    {"reload-rules", "", "load the rules again, and wait for the result", reload_and_wait},
    {"ruleset-reload-rules", "", NULL, reload_and_wait},
    {"ruleset-reload-nonblocking", "", "the same without waiting", reload_in_background},
    {"ruleset-reload-time", "", "when the rules were loaded", tell_reload_time},
    {"ruleset-stats", "", "how many rules were loaded and refused", tell_ruleset},
    {"ruleset-failed-rules", "", "those that were refused, and why", list_failed_rules},
    {"register-tenant", "", NULL, refuse_tenants},
    {"register-tenant-handler", "", NULL, refuse_tenants},
    {"reload-tenant", "", NULL, refuse_tenants},
    {"reload-tenants", "", NULL, refuse_tenants},
    {"unregister-tenant", "", NULL, refuse_tenants},
    {"unregister-tenant-handler", "", NULL, refuse_tenants},
    {0},
};

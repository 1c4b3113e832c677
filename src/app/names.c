/* Questions about all protocols, answered from their records. */
#include "sounder/packet.h"
#include "sounder/proto.h"

static bool has_word(const char *words, struct slice word)
{
    for (struct slice rest = slice_of_string(words ? words : ""); rest.length;)
        if (slice_equal_nocase(slice_split(&rest, ' '), word))
            return true;
    return false;
}

static app_set apps_listing(const char *(*list_of)(const struct protocol *), struct slice word)
{
    app_set apps = 0;
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && has_word(list_of(protocol_table[app]), word))
            apps |= APP_BIT(app);
    return apps;
}

static const char *rule_names(const struct protocol *protocol)
{
    return protocol->rule_names ? protocol->rule_names : protocol->name;
}

static const char *log_names(const struct protocol *protocol)
{
    return protocol->log_names ? protocol->log_names : protocol->name;
}

static const char *carried_names(const struct protocol *protocol)
{
    return protocol->carries;
}

static const char *service_names(const struct protocol *protocol)
{
    return protocol->services;
}

app_set apps_called(struct slice name)
{
    return apps_listing(rule_names, name);
}

app_set apps_named(struct slice name)
{
    return apps_called(name) | apps_listing(carried_names, name);
}

app_set apps_of_service(struct slice name)
{
    return apps_called(name) | apps_listing(service_names, name);
}

app_set apps_logged_as(struct slice name)
{
    return apps_listing(log_names, name);
}

app_set apps_with(enum app_trait trait)
{
    app_set apps = 0;
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && protocol_table[app]->traits & trait)
            apps |= APP_BIT(app);
    return apps;
}

app_set apps_over(unsigned transport)
{
    app_set apps = 0;
    for (enum app app = 0; app < APP_COUNT; app++) {
        const struct protocol *protocol = protocol_table[app];
        if (protocol && (transport == IP_TCP ? protocol->over_tcp : protocol->over_udp))
            apps |= APP_BIT(app);
    }
    return apps;
}

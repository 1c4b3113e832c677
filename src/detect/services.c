#include "sounder/services.h"
#include "sounder/app_table.h"

#include <stdlib.h>

#include "sounder/state.h"

enum { TCP = 1 << 0, UDP = 1 << 1, ICMP = 1 << 2, MOST_USUAL_PORTS = 3 };

/* A name may have several rows. The protocols say which services they belong to. */
static const struct known_service {
    const char *name;
    uint8_t transports;
    uint16_t ports[MOST_USUAL_PORTS];
} known_services[] = {
    {"dcerpc", TCP | UDP, {135}},
    {"dhcp", UDP, {67, 547}},
    {"dns", TCP | UDP, {53}},
    {"ftp", TCP, {21, 20}},
    {"http", TCP, {80, 8080}},
    {"https", TCP, {443}},
    {"https", UDP, {443}},
    {"icmp", ICMP, {0}},
    {"imap", TCP, {143, 993}},
    {"kerberos", TCP | UDP, {88}},
    {"ldap", TCP, {389, 636}},
    {"mssql", TCP, {1433}},
    {"mssql", UDP, {1434}},
    {"mysql", TCP, {3306}},
    {"nfs", TCP | UDP, {2049, 111}},
    {"ntp", UDP, {123}},
    {"pop3", TCP, {110, 995}},
    {"postgresql", TCP, {5432}},
    {"rdp", TCP | UDP, {3389}},
    {"redis", TCP, {6379}},
    {"sip", TCP | UDP, {5060, 5061}},
    {"smb", TCP, {445, 139}},
    {"smtp", TCP, {25, 465, 587}},
    {"snmp", UDP, {161, 162}},
    {"ssh", TCP, {22}},
    {"telnet", TCP, {23}},
    {"tftp", UDP, {69}},
    {"tls", TCP, {443}},
    {"vnc", TCP, {5900}},
};

static void add_service(service_list *services, unsigned transports, uint16_t port, app_set apps)
{
    static const uint8_t protocols[] = {IP_TCP, IP_UDP, IP_ICMP};
    /* Any flow is unknown at first, and stays so if its bytes are not what the server expects. */
    const app_set undecided = APP_BIT(APP_UNKNOWN) | APP_BIT(APP_FAILED);
    apps |= undecided;
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (transports >> i & 1)
            *ARRAY_PUSH(services) = (struct service){
                apps == APPS_ANY ? apps : apps & (undecided | apps_over(protocols[i])), port,
                protocols[i]};
}

static bool parse_port(struct slice text, uint16_t *port, struct error *error)
{
    uint64_t number = 0;
    if (!slice_to_number(text, 10, &number) || !number || number > UINT16_MAX)
        return error_set(error, "expected a port from 1 to 65535, not \"%.*s\"",
                         SLICE_FORMAT(text));
    *port = (uint16_t)number;
    return true;
}

static bool add_plain_port(service_list *services, struct slice item, struct error *error)
{
    unsigned transports = TCP | UDP;
    uint16_t port = 0;
    bool narrowed = slice_find_byte(item, '/') != SLICE_NOT_FOUND;
    if (!parse_port(slice_split(&item, '/'), &port, error))
        return false;
    if (narrowed)
        transports = slice_equal(item, SLICE("tcp"))   ? TCP
                     : slice_equal(item, SLICE("udp")) ? UDP
                                                       : 0;
    add_service(services, transports, port, APPS_ANY);
    return transports || error_set(error, "expected tcp or udp, not \"%.*s\"", SLICE_FORMAT(item));
}

static bool refuse_name(struct slice name, struct error *error)
{
    struct text names = {0};
    for (size_t i = 0; i < COUNT_OF(known_services); i++)
        if (!i || strcmp(known_services[i].name, known_services[i - 1].name) != 0)
            text_format(&names, ", %s", known_services[i].name);
    error_set(error, "no service is called \"%.*s\"; name a port%.*s",
              SLICE_FORMAT(slice_head(name, 64)), SLICE_FORMAT(text_slice(&names)));
    text_free(&names);
    return false;
}

static bool add_named(service_list *services, struct slice item, struct error *error)
{
    bool moved = slice_find_byte(item, ':') != SLICE_NOT_FOUND;
    struct slice name = slice_split(&item, ':');
    uint16_t own[MOST_USUAL_PORTS] = {0};
    if (moved && !parse_port(item, &own[0], error))
        return false;
    size_t before = services->count;
    for (size_t row = 0; row < COUNT_OF(known_services); row++) {
        const struct known_service *known = &known_services[row];
        if (!slice_equal(name, slice_of_string(known->name)))
            continue;
        if (moved && known->transports == ICMP)
            return error_set(error, "icmp has no ports");
        const uint16_t *ports = moved ? own : known->ports;
        for (size_t i = 0; i < MOST_USUAL_PORTS && (!i || ports[i]); i++)
            add_service(services, known->transports, ports[i], apps_of_service(name));
    }
    return services->count > before || refuse_name(name, error);
}

bool services_parse(service_list *services, struct slice text, struct error *error)
{
    do {
        struct slice item = slice_trim(slice_split(&text, ','));
        bool is_port = item.length && ascii_is_digit(item.data[0]);
        if (!(is_port ? add_plain_port : add_named)(services, item, error))
            return false;
    } while (text.length);
    return true;
}

static bool sets_meet(const struct address_set *a, const struct address_set *b)
{
    if (!a || !b)
        return true;
    for (unsigned family = 0; family < 2; family++) {
        for (uint32_t i = 0, k = 0; i < a->counts[family] && k < b->counts[family];) {
            if (address_less(a->ranges[family][i].last, b->ranges[family][k].first))
                i++;
            else if (address_less(b->ranges[family][k].last, a->ranges[family][i].first))
                k++;
            else
                return true;
        }
    }
    return false;
}

/* Whether the rule can match a flow of the service, given the ports it allows on that side. */
static bool fits_service(const struct rule *rule, const struct port_set *server_ports,
                         const struct service *service)
{
    app_set apps = rule->apps & service->apps;
    if (rule->protocol != ANY_PROTOCOL && rule->protocol != service->protocol &&
        !(rule->protocol == IP_ICMP6 && service->protocol == IP_ICMP))
        return false;
    if (service->protocol == IP_ICMP)
        return apps && !rule->source_ports && !rule->destination_ports;
    return rule->services & apps || (apps && port_set_has(server_ports, service->port));
}

/* Announced flows have no fixed port, and either host may open them. */
static bool fits_announced(const struct rule *rule, const struct service *service)
{
    app_set named = rule->apps & APP_BIT(APP_UNKNOWN) ? rule->services : rule->apps;
    return named & service->apps & apps_with(TRAIT_ANNOUNCED) && service->apps != APPS_ANY;
}

static bool concerns(const struct rule *rule, const struct service *service,
                     const struct address_set *home_net)
{
    /* An ICMP flow has no server to speak of. */
    bool either_end = rule->flags & RULE_BOTH_WAYS || service->protocol == IP_ICMP;
    bool as_destination = either_end || rule->directions & DIRECTIONS_TO_SERVER;
    bool as_source = either_end || rule->directions & DIRECTIONS_TO_CLIENT;
    return fits_announced(rule, service) ||
           (as_destination && fits_service(rule, rule->destination_ports, service) &&
            sets_meet(rule->destination, home_net)) ||
           (as_source && fits_service(rule, rule->source_ports, service) &&
            sets_meet(rule->source, home_net));
}

struct writer_link {
    size_t rule, older;
};

/* The rules that change each piece of state, as chains. */
struct writers {
    struct names states;
    ARRAY_OF(size_t) newest; /* by state: a link's index plus one, or 0 */
    ARRAY_OF(struct writer_link) links;
};

static void add_writer(struct writers *writers, uint64_t state, size_t rule)
{
    uint32_t number = names_intern(&writers->states, slice_of(&state, sizeof state));
    if (number == writers->newest.count)
        *ARRAY_PUSH(&writers->newest) = 0;
    *ARRAY_PUSH(&writers->links) = (struct writer_link){rule, writers->newest.items[number]};
    writers->newest.items[number] = writers->links.count;
}

struct selection {
    bool *kept;             /* by rule */
    ARRAY_OF(size_t) order; /* in which they were kept */
};

static void keep(struct selection *selection, size_t rule)
{
    if (!selection->kept[rule])
        *ARRAY_PUSH(&selection->order) = rule;
    selection->kept[rule] = true;
}

/* Uses the chain up, so that each is walked once. */
static void keep_writers_of(struct selection *selection, struct writers *writers, uint64_t state)
{
    uint32_t number = names_find(&writers->states, slice_of(&state, sizeof state));
    if (number >= writers->newest.count)
        return;
    for (size_t *link = &writers->newest.items[number]; *link;
         *link = writers->links.items[*link - 1].older)
        keep(selection, writers->links.items[*link - 1].rule);
}

static void keep_writers(struct selection *selection, const struct ruleset *ruleset)
{
    struct writers writers = {0};
    state_use_list uses = {0};
    for (size_t rule = 0; rule < ruleset->count; rule++) {
        rule_state_uses(ruleset->rules[rule], &uses);
        for (size_t i = 0; i < uses.count; i++)
            if (uses.items[i].changes)
                add_writer(&writers, uses.items[i].state, rule);
    }
    for (size_t next = 0; next < selection->order.count; next++) {
        rule_state_uses(ruleset->rules[selection->order.items[next]], &uses);
        for (size_t i = 0; i < uses.count; i++)
            if (!uses.items[i].changes)
                keep_writers_of(selection, &writers, uses.items[i].state);
    }
    free(uses.items);
    free(writers.links.items);
    free(writers.newest.items);
    names_free(&writers.states);
}

size_t services_narrow(const service_list *services, struct ruleset *ruleset)
{
    struct selection selection = {.kept = must_allocate(ruleset->count, sizeof(bool))};
    for (size_t rule = 0; rule < ruleset->count; rule++)
        for (size_t i = 0; i < services->count && !selection.kept[rule]; i++)
            if (concerns(ruleset->rules[rule], &services->items[i], ruleset->home_net))
                keep(&selection, rule);
    size_t concerned = selection.order.count, kept = 0;
    keep_writers(&selection, ruleset);
    for (size_t rule = 0; rule < ruleset->count; rule++)
        if (selection.kept[rule])
            ruleset->rules[kept++] = ruleset->rules[rule];
    ruleset->count = kept;
    free(selection.order.items);
    free(selection.kept);
    return kept - concerned;
}

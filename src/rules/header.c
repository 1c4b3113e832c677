/* A rule's action, protocol, addresses and ports. */
#include "loader.h"

#define APPS_UNDECIDED (APP_BIT(APP_UNKNOWN) | APP_BIT(APP_FAILED))

static const struct action_name {
    const char *name;
    uint8_t action;
    uint16_t flags;
    uint8_t rejects;
} actions[] = {
    {"alert", ACTION_ALERT, 0, 0},
    {"pass", ACTION_PASS, 0, 0},
    {"drop", ACTION_DROP, 0, 0},
    {"block", ACTION_DROP, 0, 0},
    {"sdrop", ACTION_DROP, RULE_NO_ALERT, 0},
    {"log", ACTION_ALERT, RULE_NO_ALERT, 0},
    {"config", ACTION_ALERT, RULE_NO_ALERT, 0},
    {"reject", ACTION_REJECT, 0, VERDICT_REJECT_SENDER},
    {"rejectsrc", ACTION_REJECT, 0, VERDICT_REJECT_SENDER},
    {"rejectdst", ACTION_REJECT, 0, VERDICT_REJECT_RECEIVER},
    {"rejectboth", ACTION_REJECT, 0, VERDICT_REJECT_SENDER | VERDICT_REJECT_RECEIVER},
    {"react", ACTION_REJECT, 0, VERDICT_REJECT_SENDER},
};

static const struct {
    const char *name;
    uint16_t protocol, flags;
    uint8_t ip_version;
} transports[] = {
    {"tcp", IP_TCP, 0, 0},
    {"udp", IP_UDP, 0, 0},
    {"ip", ANY_PROTOCOL, 0, 0},
    {"icmp", IP_ICMP, 0, 0},
    {"tcp-pkt", IP_TCP, RULE_PACKET_ONLY, 0},
    {"tcp-stream", IP_TCP, RULE_STREAM_ONLY, 0},
    {"icmpv4", IP_ICMP, 0, 4},
    {"icmpv6", IP_ICMP, 0, 6},
    {"sctp", IP_SCTP, 0, 0},
    {"ipv4", ANY_PROTOCOL, 0, 4},
    {"ip4", ANY_PROTOCOL, 0, 4},
    {"ipv6", ANY_PROTOCOL, 0, 6},
    {"ip6", ANY_PROTOCOL, 0, 6},
    {"pkthdr", ANY_PROTOCOL, 0, 0},
};

static const struct action_name *find_action(struct slice word)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (is_word(word, actions[i].name))
            return &actions[i];
    return NULL;
}

/* `config` also begins a setting, such as `config classification:`. */
bool begins_with_action(struct slice text)
{
    struct slice word = value_word(&text), header = slice_split(&text, '(');
    if (!is_word(word, "config"))
        return find_action(word) != NULL;
    return slice_find_byte(value_word(&header), ':') == SLICE_NOT_FOUND &&
           slice_find_byte(header, '>') != SLICE_NOT_FOUND;
}

bool header_fit_transport(const struct rule_language *language, struct rule *rule)
{
    if (rule->apps & APPS_UNDECIDED)
        return true;
    if (rule->protocol == IP_TCP)
        rule->apps &= language->apps_over(IP_TCP);
    else if (rule->protocol == IP_UDP)
        rule->apps &= language->apps_over(IP_UDP);
    else if (rule->protocol != ANY_PROTOCOL)
        return false;
    else if (!(rule->apps & language->apps_over(IP_UDP)))
        rule->protocol = IP_TCP;
    else if (!(rule->apps & language->apps_over(IP_TCP)))
        rule->protocol = IP_UDP;
    return rule->apps != 0;
}

/* Asking every protocol takes too long to do for each rule. */
static app_set apps_of_name(struct loader *loader, struct slice name)
{
    void **known = registry_slot(&loader->protocols, name);
    if (!*known) {
        app_set apps = loader->builder.language->apps_named(name);
        *known = arena_copy(loader->builder.arena, &apps, sizeof apps);
    }
    return *(const app_set *)*known;
}

static bool parse_protocol(struct loader *loader, struct slice name)
{
    struct rule *rule = loader->builder.rule;
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        if (is_word(name, transports[i].name)) {
            rule->protocol = transports[i].protocol;
            rule->flags |= transports[i].flags;
            rule->ip_version = transports[i].ip_version;
            return true;
        }
    }
    if (is_word(name, "file")) {
        rule->apps = loader->builder.language->buffers[BUFFER_FILE_DATA].apps;
        loader->draft.sections[0].buffer = BUFFER_FILE_DATA;
        return true;
    }
    if (slice_find_byte(name, ':') != SLICE_NOT_FOUND)
        return error_set(&loader->error, "rule hooks are not supported; name only the protocol");
    rule->apps = apps_of_name(loader, name);
    return rule->apps ||
           error_set(&loader->error,
                     "Sounder has no parser for the protocol \"%.*s\"; use tcp or udp with ports",
                     SLICE_FORMAT(name));
}

/* The next word, in which white space may stand between brackets and after `!`. */
static struct slice next_field(struct slice *rest)
{
    size_t length = 0, depth = 0;
    for (bool after_negation = false; length < rest->length; length++) {
        uint8_t byte = rest->data[length];
        if (!ascii_is_space(byte))
            after_negation = byte == '!';
        else if (!depth && !after_negation)
            break;
        depth += byte == '[';
        depth -= byte == ']' && depth;
    }
    struct slice field = slice_head(*rest, length);
    *rest = slice_trim(slice_from(*rest, length));
    return field;
}

static struct slice take_field(struct loader *loader, struct slice *rest)
{
    struct slice field = next_field(rest);
    loader_point_at(loader, field);
    return field;
}

struct header_text rule_header_text(const struct rule *rule)
{
    struct slice options = rule->text, rest = slice_trim(slice_split(&options, '('));
    struct header_text header = {.action = next_field(&rest)};
    header.protocol = next_field(&rest);
    for (size_t end = 0; end < 2; end++) {
        header.addresses[end] = rest.length ? next_field(&rest) : SLICE("any");
        header.ports[end] = rest.length ? next_field(&rest) : SLICE("any");
        next_field(&rest); /* the arrow */
    }
    return header;
}

static bool parse_end(struct loader *loader, struct slice *rest, const char *which,
                      const struct address_set **addresses, const struct port_set **ports)
{
    if (!builder_address_set(&loader->builder, take_field(loader, rest), addresses))
        return error_prefix(&loader->error, "%s address: ", which);
    if (!loader_port_set(loader, take_field(loader, rest), ports))
        return error_prefix(&loader->error, "%s port: ", which);
    return true;
}

static bool parse_arrow(struct loader *loader, struct slice arrow)
{
    if (is_word(arrow, "<>"))
        loader->builder.rule->flags |= RULE_BOTH_WAYS;
    else if (is_word(arrow, "=>"))
        loader->draft.transactional = true;
    else if (!is_word(arrow, "->"))
        return error_set(&loader->error, "expected ->, <> or =>, not \"%.*s\"",
                         SLICE_FORMAT(arrow));
    return true;
}

bool header_parse(struct loader *loader, struct slice header)
{
    struct rule *rule = loader->builder.rule;
    struct slice rest = slice_trim(header);
    const struct action_name *action = find_action(take_field(loader, &rest));
    INVARIANT(action);
    rule->action = action->action;
    rule->flags |= action->flags;
    rule->rejects = action->rejects;
    if (!rest.length)
        return error_set(&loader->error, "expected a protocol after the action");
    if (!parse_protocol(loader, take_field(loader, &rest)))
        return false;
    if (!rest.length)
        return loader->builder.dialect == DIALECT_SNORT3 ||
               error_set(&loader->error, "expected addresses and ports; " SNORT3_ADVICE);
    if (!parse_end(loader, &rest, "source", &rule->source, &rule->source_ports) ||
        !parse_arrow(loader, take_field(loader, &rest)) ||
        !parse_end(loader, &rest, "destination", &rule->destination, &rule->destination_ports))
        return false;
    loader_point_at(loader, rest);
    return !rest.length ||
           error_set(&loader->error, "expected `(`, not \"%.*s\"", SLICE_FORMAT(rest));
}

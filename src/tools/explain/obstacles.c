/* Says what in a job kept the rule from matching, and what to do about it. */
#include "inquiry.h"

enum { LONGEST_FIELD = 80 };

static const char *const end_names[] = {"source", "destination"};

static void word_transport(const struct rule *rule, const struct flow_key *key, struct text *detail)
{
    text_add_string(detail, "The rule is for ");
    if (!key->ip_version) {
        text_add_string(detail, "IP packets, and this frame holds none.");
    } else if (rule->ip_version && rule->ip_version != key->ip_version) {
        text_format(detail, "IPv%u, and this is IPv%u.", rule->ip_version, key->ip_version);
    } else {
        add_ip_protocol(detail, rule->protocol);
        text_add_string(detail, ", and this is ");
        add_ip_protocol(detail, key->protocol);
        text_add_char(detail, '.');
    }
}

static void word_protocol(const struct rule *rule, enum app app, struct obstacle *obstacle)
{
    text_add_string(&obstacle->detail, "The rule is for ");
    add_apps(&obstacle->detail, rule->apps & APP_BIT(app) ? rule->services : rule->apps);
    if (app > APP_FAILED) {
        text_format(&obstacle->detail, ", and this flow is %s.", app_name(app));
        return;
    }
    text_add_string(&obstacle->detail, ", and no protocol was recognised in this flow.");
    text_add_string(&obstacle->remedy,
                    "Protocols are recognised by a flow's first bytes, on any port. Check that the "
                    "capture has them and that app-layer.protocols enables the parser, or match "
                    "the payload with a tcp or udp rule.");
}

/* Gives true if the field names a variable, whose value is then to be added. */
static bool add_outside(struct text *detail, struct slice field)
{
    bool is_variable = slice_find_byte(field, '$') != SLICE_NOT_FOUND;
    bool is_long = field.length > LONGEST_FIELD;
    text_format(detail, " is not in %.*s%s%s", SLICE_FORMAT(slice_head(field, LONGEST_FIELD)),
                is_long ? "..." : "", is_variable ? ", which is " : "");
    return is_variable;
}

/* The rule's end 0 is its source, and stands for the side `source` of the flow. */
static void word_address(const struct rule *rule, const struct flow_key *key, unsigned source,
                         unsigned end, struct account *account)
{
    const struct address_set *set = end ? rule->destination : rule->source;
    struct address address = key->addresses[source ^ end];
    if (address_set_has(set, address, key->ip_version))
        return;
    struct slice field = rule_header_text(rule).addresses[end];
    struct obstacle *obstacle = account_add(account, CAUSE_ADDRESS);
    struct text *remedy = &obstacle->remedy;
    text_format(&obstacle->detail, "The %s address ", end_names[end]);
    add_short_address(&obstacle->detail, address, key->ip_version);
    if (add_outside(&obstacle->detail, field))
        add_address_set(&obstacle->detail, set);
    text_add_char(&obstacle->detail, '.');
    if (address_set_has(rule->source, key->addresses[!source], key->ip_version) &&
        address_set_has(rule->destination, key->addresses[source], key->ip_version)) {
        text_add_string(remedy, "The addresses fit the other way round: swap them, or write <>.");
    } else if (slice_equal(field, SLICE("$EXTERNAL_NET"))) {
        text_add_string(remedy, "To watch traffic within your own network too: "
                                "--set vars.address-groups.EXTERNAL_NET=any");
    } else if (field.data[0] == '$') {
        text_format(remedy,
                    "If it belongs there, add it to vars.address-groups.%.*s. To try: "
                    "--set vars.address-groups.%.*s=",
                    SLICE_FORMAT(slice_from(field, 1)), SLICE_FORMAT(slice_from(field, 1)));
        add_short_address(remedy, address, key->ip_version);
    }
}

static void word_port(const struct rule *rule, const struct sighting *sighting, unsigned source,
                      unsigned end, struct account *account)
{
    const struct flow_key *key = sighting->key;
    const struct port_set *set = end ? rule->destination_ports : rule->source_ports;
    unsigned port = key->ports[source ^ end];
    if (!set || (sighting_has_ports(sighting) && port_set_has(set, (uint16_t)port)))
        return;
    struct slice field = rule_header_text(rule).ports[end];
    struct obstacle *obstacle = account_add(account, CAUSE_PORT);
    if (!sighting_has_ports(sighting)) {
        text_format(
            &obstacle->detail, "The rule names a %s port, and this has none%s.", end_names[end],
            carries_ports(key->protocol) ? ": it is a fragment, or its transport header is broken"
                                         : "");
        return;
    }
    text_format(&obstacle->detail, "The %s port %u", end_names[end], port);
    if (add_outside(&obstacle->detail, field))
        add_port_set(&obstacle->detail, set);
    text_add_char(&obstacle->detail, '.');
    if (field.data[0] == '$')
        text_format(&obstacle->remedy, "Add %u to vars.port-groups.%.*s, or write `any`.", port,
                    SLICE_FORMAT(slice_from(field, 1)));
    else
        text_format(&obstacle->remedy, "Add %u to the rule's ports, or write `any`.", port);
}

static void word_direction(const struct rule *rule, const struct sighting *sighting,
                           struct obstacle *obstacle)
{
    enum direction direction = sighting->direction;
    if (rule->directions != DIRECTIONS_BOTH && !(sighting->facts & FACT_FLOW)) {
        text_add_string(&obstacle->detail,
                        "The rule names a direction, and this packet belongs to no flow.");
    } else if (!(rule->directions >> direction & 1)) {
        text_format(&obstacle->detail, "This went %s, and the rule looks at what goes %s.",
                    direction_name(direction), direction_name(direction_opposite(direction)));
        text_format(&obstacle->remedy, "Write flow:%s, with the sender on the left of the arrow.",
                    direction == TO_SERVER ? "to_server" : "to_client");
    } else {
        text_add_string(&obstacle->detail, "This went against the rule's arrow: its addresses and "
                                           "ports fit the other way round.");
        text_add_string(&obstacle->remedy, "Swap the two ends of the rule's header, or write <>.");
    }
}

static void word_flow_state(const struct rule *rule, const struct sighting *sighting,
                            struct obstacle *obstacle)
{
    unsigned missing = rule->facts & ~(unsigned)sighting->facts;
    struct text *detail = &obstacle->detail;
    if (missing & FACT_REASSEMBLED) {
        text_add_string(detail, "The rule has only_frag, and this packet came whole.");
    } else if (missing & FACT_NOT_REASSEMBLED) {
        text_add_string(detail, "The rule has no_frag, and this packet came in fragments.");
    } else if (!sighting->totals) {
        text_add_string(detail, "The rule needs a flow, and this packet belongs to none.");
    } else if (missing & FACT_NOT_ESTABLISHED) {
        text_add_string(detail, "The rule has not_established, and the flow was established.");
    } else {
        text_format(detail, "The flow was not established: %s.",
                    !sighting->totals->packets[!sighting->direction]
                        ? "the other side had sent nothing"
                        : "no complete handshake was seen");
        text_add_string(
            &obstacle->remedy,
            sighting->key->protocol == IP_TCP
                ? "Capture both directions from the flow's start, leave stream.midstream "
                  "on, or take `established` out of the rule."
                : "Without TCP a flow is established once both sides have sent. Take "
                  "`established` out of the rule to see the first packet.");
    }
}

static void word_absence(const struct subject *subject, const struct reading *reading,
                         struct account *account)
{
    if (!reading->tried) {
        struct text *detail = &account_add(account, CAUSE_BUFFER)->detail;
        if (subject->scope == SCOPE_MESSAGES)
            text_format(detail,
                        "The %s parser found no message with the rule's buffers in this flow.",
                        app_name(account->app));
        else
            text_add_string(detail, "The flow had nothing of the kind that the rule looks at.");
        return;
    }
    for (size_t i = 0; i < account->exhibits.count; i++) {
        const struct exhibit *exhibit = &account->exhibits.items[i];
        if (exhibit->present)
            continue;
        struct obstacle *obstacle = account_add(account, CAUSE_BUFFER);
        bool of_message = subject->scope == SCOPE_MESSAGES;
        text_format(&obstacle->detail, "This %s has no %s%s.",
                    of_message ? "transaction" : "packet", exhibit_name(exhibit),
                    exhibit->section->transforms ? " that the transforms make anything of" : "");
        if (of_message)
            text_add_string(&obstacle->remedy,
                            "An absent buffer matches nothing, not even a negated content.");
    }
}

static void word_stray(const struct exhibit *exhibit, struct obstacle *obstacle)
{
    struct step_range stray = exhibit->stray, searched = exhibit->trace.searched;
    const struct section alone = {.buffer = exhibit->section->buffer,
                                  .op_count = 1,
                                  .transforms = NULL,
                                  .ops = &exhibit->section->ops[exhibit->trace.passed]};
    struct required_literal literal;
    section_literals(&alone, &literal, 1);
    struct slice there = slice_of(exhibit->bytes.data + stray.start, stray.end - stray.start);
    bool other_case = !literal.nocase && !slice_equal(there, literal.bytes);
    bool outside = stray.start < searched.start || stray.end > searched.end;
    text_format(&obstacle->detail, " The content is at offset %u%s.", exhibit->origin + stray.start,
                other_case ? ", in another case" : "");
    if (other_case)
        text_format(&obstacle->remedy, "Add nocase.%s", outside ? " " : "");
    if (outside)
        text_add_string(&obstacle->remedy, "Check its offset, depth, distance and within.");
    else if (!other_case && literal.at_end)
        text_add_string(&obstacle->remedy, "It has to end the buffer, and more bytes follow it.");
}

static void word_failed_step(const struct rule *rule, const struct exhibit *exhibit,
                             struct obstacle *obstacle)
{
    const struct section_trace *trace = &exhibit->trace;
    struct step_range searched = trace->searched;
    struct text *detail = &obstacle->detail;
    text_format(detail, "%.*s fails ",
                SLICE_FORMAT(option_text(rule, exhibit->section->ops[trace->passed].span)));
    if (!exhibit_places(exhibit, trace->passed))
        text_add_string(detail, "on what base64_decode made of ");
    else if (searched.end - searched.start == exhibit->bytes.length)
        text_add_string(detail, "on ");
    else if (searched.start == searched.end)
        text_add_string(detail, "with no bytes left to look at in ");
    else
        text_format(detail, "on bytes %u to %u of ", exhibit->origin + searched.start,
                    exhibit->origin + searched.end - 1);
    text_format(detail, "%s%s.", exhibit->section->buffer == BUFFER_PAYLOAD ? "the " : "",
                exhibit_name(exhibit));
    if (exhibit->stray.end)
        word_stray(exhibit, obstacle);
}

static void word_failed_test(const struct rule *rule, const struct test *test,
                             const struct packet *packet, struct text *detail)
{
    text_format(detail, "%.*s does not hold", SLICE_FORMAT(option_text(rule, test->span)));
    if (packet) {
        text_add_string(detail, " for this packet, with a payload of ");
        add_count(detail, packet->payload_length, "byte");
    }
    if (packet && packet_is(packet, IP_TCP)) {
        text_add_string(detail, packet->tcp_flags ? " and the flags " : " and no flags");
        for (unsigned bit = 0; bit < 8; bit++)
            if (packet->tcp_flags >> bit & 1)
                text_add_char(detail, "FSRPAUEC"[bit]);
    } else if (packet && packet_is_icmp(packet)) {
        text_format(detail, ", type %u and code %u", packet_icmp_type(packet),
                    packet_icmp_code(packet));
    }
    text_add_char(detail, '.');
}

void word_obstacles(const struct subject *subject, const struct job *job,
                    const struct reading *reading, struct account *account)
{
    const struct rule *rule = subject->rule;
    const struct sighting *sighting = &job->sighting;
    unsigned source = sighting->side ^ (unsigned)reading->reversed;
    if (reading->causes & CAUSE_BIT(CAUSE_TRANSPORT))
        word_transport(rule, sighting->key, &account_add(account, CAUSE_TRANSPORT)->detail);
    if (reading->causes & CAUSE_BIT(CAUSE_PROTOCOL))
        word_protocol(rule, sighting->app, account_add(account, CAUSE_PROTOCOL));
    for (unsigned end = 0; end < 2; end++) {
        if (reading->causes & CAUSE_BIT(CAUSE_ADDRESS))
            word_address(rule, sighting->key, source, end, account);
        if (reading->causes & CAUSE_BIT(CAUSE_PORT))
            word_port(rule, sighting, source, end, account);
    }
    if (reading->causes & CAUSE_BIT(CAUSE_DIRECTION))
        word_direction(rule, sighting, account_add(account, CAUSE_DIRECTION));
    if (reading->causes & CAUSE_BIT(CAUSE_FLOW_STATE))
        word_flow_state(rule, sighting, account_add(account, CAUSE_FLOW_STATE));
    if (reading->causes & CAUSE_BIT(CAUSE_BUFFER))
        word_absence(subject, reading, account);
    if (reading->failed_test)
        word_failed_test(rule, reading->failed_test, sighting->packet,
                         &account_add(account, CAUSE_OPTION)->detail);
    for (size_t i = 0; i < account->exhibits.count; i++)
        if (exhibit_failed(&account->exhibits.items[i]))
            word_failed_step(rule, &account->exhibits.items[i], account_add(account, CAUSE_OPTION));
}

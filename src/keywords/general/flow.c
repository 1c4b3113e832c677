/* The keywords that choose flows: by direction, state and application protocol. */
#include "../header/header.h"
#include "sounder/verify.h"

static const struct flow_word {
    const char *name;
    uint8_t directions, facts;
    uint16_t flags;
} flow_words[] = {
    {"established", DIRECTIONS_BOTH, FACT_FLOW | FACT_ESTABLISHED, RULE_FLOW_OPTION},
    {"to_server", DIRECTIONS_TO_SERVER, 0, 0},
    {"to_client", DIRECTIONS_TO_CLIENT, 0, 0},
    {"from_server", DIRECTIONS_TO_CLIENT, 0, 0},
    {"from_client", DIRECTIONS_TO_SERVER, 0, 0},
    {"not_established", DIRECTIONS_BOTH, FACT_FLOW | FACT_NOT_ESTABLISHED, RULE_FLOW_OPTION},
    {"stateless", DIRECTIONS_BOTH, 0, RULE_FLOW_OPTION},
    {"only_stream", DIRECTIONS_BOTH, FACT_FLOW, RULE_FLOW_OPTION | RULE_STREAM_ONLY},
    {"no_stream", DIRECTIONS_BOTH, 0, RULE_FLOW_OPTION | RULE_PACKET_ONLY},
    {"only_frag", DIRECTIONS_BOTH, FACT_REASSEMBLED, RULE_FLOW_OPTION},
    {"no_frag", DIRECTIONS_BOTH, FACT_NOT_REASSEMBLED, RULE_FLOW_OPTION},
};

static const struct flow_word *find_flow_word(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(flow_words); i++)
        if (slice_equal_nocase(name, slice_of_string(flow_words[i].name)))
            return &flow_words[i];
    return NULL;
}

static bool has_both(unsigned bits, unsigned one, unsigned other)
{
    return (bits & one) && (bits & other);
}

static bool parse_flow(struct rule_builder *builder, struct slice value)
{
    struct rule *rule = builder->rule;
    struct slice name;
    while (value_next(&value, &name)) {
        const struct flow_word *word = find_flow_word(name);
        if (!word)
            return error_set(builder->error,
                             "expected to_server, to_client, from_server, from_client, "
                             "established, not_established, stateless, only_stream, no_stream, "
                             "only_frag or no_frag, not \"%.*s\"",
                             SLICE_FORMAT(name));
        rule->directions &= word->directions;
        rule->facts |= word->facts;
        rule->flags |= word->flags;
        if (!rule->directions || has_both(rule->facts, FACT_ESTABLISHED, FACT_NOT_ESTABLISHED) ||
            has_both(rule->facts, FACT_REASSEMBLED, FACT_NOT_REASSEMBLED))
            return error_set(builder->error, "%s contradicts what comes before it", word->name);
    }
    return true;
}

static bool narrow_apps(struct rule_builder *builder, app_set apps)
{
    builder->rule->apps &= apps;
    return builder->rule->apps ||
           error_set(builder->error, "contradicts the protocol of the rest of the rule");
}

enum app_view {
    VIEW_TO_SERVER,
    VIEW_TO_CLIENT,
    VIEW_DIRECTION,
    VIEW_EITHER,
    VIEW_ORIGINAL,
    VIEW_FINAL
};

struct app_test {
    app_set apps;
    enum app_view view;
};

static bool direction_is(const struct sighting *sighting, unsigned direction, app_set apps)
{
    unsigned own = sighting->history.by_direction[direction];
    return apps & APP_BIT(own ? own : sighting->app);
}

static bool app_passes(const void *data, const struct sighting *sighting)
{
    const struct app_test *test = data;
    unsigned original = sighting->history.original;
    if (test->view == VIEW_ORIGINAL)
        return test->apps & APP_BIT(original ? original : sighting->app);
    if (test->view == VIEW_EITHER)
        return direction_is(sighting, TO_SERVER, test->apps) ||
               direction_is(sighting, TO_CLIENT, test->apps);
    return direction_is(sighting, test->view == VIEW_DIRECTION ? sighting->direction : test->view,
                        test->apps);
}

static bool add_app_test(struct rule_builder *builder, app_set apps, struct slice mode)
{
    static const char *const views[] = {"to_server", "to_client", "direction",
                                        "either",    "original",  "final"};
    struct app_test test = {apps, 0};
    while (test.view < COUNT_OF(views) && !header_word_is(mode, views[test.view]))
        test.view++;
    if (test.view == COUNT_OF(views))
        return error_set(
            builder->error,
            "expected direction, to_server, to_client, either, original or final, not \"%.*s\"",
            SLICE_FORMAT(mode));
    if (test.view == VIEW_FINAL)
        return narrow_apps(builder, apps);
    builder_add_test(builder, app_passes, arena_copy(builder->arena, &test, sizeof test));
    return true;
}

/* A negation holds only once the protocol is decided. */
static bool parse_app_protocol(struct rule_builder *builder, struct slice value)
{
    struct slice mode = value;
    value = slice_trim(slice_split(&mode, ','));
    bool negated = value_negated(&value);
    if (!value_string(builder, value, &value))
        return false;
    app_set apps = builder->language->apps_called(value);
    if (slice_equal(value, SLICE("failed")))
        apps = APP_BIT(APP_FAILED);
    else if (slice_equal(value, SLICE("unknown")))
        apps = APP_BIT(APP_UNKNOWN);
    if (!apps)
        return error_set(builder->error, "\"%.*s\" is not a protocol that Sounder recognises",
                         SLICE_FORMAT(value));
    builder->rule->facts |= FACT_FLOW;
    apps = negated ? ~(apps | APP_BIT(APP_UNKNOWN)) : apps;
    return mode.length ? add_app_test(builder, apps, slice_trim(mode)) : narrow_apps(builder, apps);
}

/* A protocol may have several names in rules, and its counters begin with one of them. */
static enum counter find_event(const struct rule_builder *builder, app_set apps, struct slice event)
{
    for (enum counter each = counter_next(COUNTER_NONE); each; each = counter_next(each)) {
        struct slice rest = slice_of_string(counter_table[each].name);
        struct slice protocol = slice_split(&rest, '.');
        if (slice_equal(rest, event) && builder->language->apps_named(protocol) == apps)
            return each;
    }
    return COUNTER_NONE;
}

static bool parse_app_event(struct rule_builder *builder, struct slice value)
{
    if (slice_starts_with(value, SLICE("applayer_")))
        return header_recognition_event(builder, slice_from(value, strlen("applayer_")));
    struct slice rest = value;
    app_set apps = builder->language->apps_named(slice_split(&rest, '.'));
    enum counter counter = counter_find(value);
    if (counter == COUNTER_NONE)
        counter = find_event(builder, apps, rest);
    if (!apps || counter == COUNTER_NONE || counter_table[counter].kind == COUNTS_WORK)
        return error_set(builder->error, "Sounder's parsers have no event \"%.*s\"",
                         SLICE_FORMAT(value));
    builder_add_literal(builder, BUFFER_APP_EVENT, slice_of_string(counter_table[counter].name),
                        LITERAL_AT_START | LITERAL_AT_END);
    return narrow_apps(builder, apps);
}

static bool parse_service(struct rule_builder *builder, struct slice value)
{
    struct slice name;
    while (value_next(&value, &name)) {
        if (!value_string(builder, name, &name))
            return false;
        app_set apps = builder->language->apps_named(name);
        builder->rule->services |= apps;
        if (!apps || apps & builder->language->apps_with(TRAIT_KNOWN_BY_GREETING))
            builder->rule->flags |= RULE_ANY_SERVICE_BY_PORT;
    }
    return true;
}

static bool finish(struct rule_builder *builder)
{
    /* Snort 3 hides HTTP's request lines and headers from raw options, which Sounder shows them.
     * So that such a rule does not fire on every URI, it keeps to its ports. */
    struct rule *rule = builder->rule;
    if (rule->services && rule->services & builder->language->apps_with(TRAIT_HIDDEN_HEADS) &&
        !(rule->buffers & ~BUFFER_BIT(BUFFER_PAYLOAD)) &&
        (rule->source_ports || rule->destination_ports)) {
        rule->services &= ~builder->language->apps_with(TRAIT_HIDDEN_HEADS);
        rule->flags |= RULE_ANY_SERVICE_BY_PORT;
    }
    if (has_both(builder->rule->flags, RULE_PACKET_ONLY, RULE_STREAM_ONLY))
        return error_set(builder->error,
                         "the rule is for the stream only, but has an option for packets only");
    return true;
}

static const struct keyword keywords[] = {
    {"flow", NULL, "The direction and state of the flow, and whether to see packets or the stream",
     VALUE_REQUIRED, parse_flow},
    {"app-layer-protocol", NULL, "The flow's protocol is, or with ! is not, this one",
     VALUE_REQUIRED, parse_app_protocol},
    {"app-layer-event", NULL, "A parser met this anomaly", VALUE_REQUIRED, parse_app_event},
    {"service", NULL, "On flows of these protocols the rule's ports do not count", VALUE_REQUIRED,
     parse_service},
};

const struct keyword_family keywords_flow = {
    .title = "Flow", .keywords = keywords, .count = COUNT_OF(keywords), .finish = finish};

/* threshold and detection_filter, in rules and in threshold.config. */
#include "options.h"

enum part { PART_TYPE, PART_TRACK, PART_COUNT, PART_SECONDS, PART_MULTIPLIER };

static bool parse_part(struct rule_builder *builder, enum part part, struct slice value,
                       struct threshold *threshold)
{
    static const char *const types[] = {"limit", "threshold", "both", "backoff", NULL};
    static const char *const tracks[] = {"by_src", "by_dst", "by_both", "by_rule", "by_flow", NULL};
    switch (part) {
    case PART_TYPE: {
        uint8_t index = 0;
        bool known = state_choice(builder, value, "type", types, &index);
        threshold->type = (uint8_t)(THRESHOLD_LIMIT + index);
        return known;
    }
    case PART_TRACK:
        return state_choice(builder, value, "track", tracks, &threshold->track);
    case PART_COUNT:
        return state_number(builder, value, 1, &threshold->count);
    case PART_SECONDS:
        return state_seconds(builder, value, 0, &threshold->seconds);
    default:
        return state_number(builder, value, 2, &threshold->multiplier);
    }
}

/* A detection filter comes with its type already set. */
static bool parse_parts(struct rule_builder *builder, struct slice rest,
                        struct threshold *threshold)
{
    static const char *const names[] = {"type", "track", "count", "seconds", "multiplier", NULL};
    unsigned seen = threshold->type ? 1U << PART_TYPE : 0;
    for (struct slice name, value; state_next_option(&rest, &name, &value);) {
        uint8_t part = 0;
        if (!state_choice(builder, name, "an option", names, &part))
            return false;
        if (seen & 1U << part)
            return error_set(builder->error, "one \"%s\" too many", names[part]);
        seen |= 1U << part;
        if (!parse_part(builder, part, value, threshold))
            return false;
    }
    bool backoff = threshold->type == THRESHOLD_BACKOFF;
    enum part unwanted = backoff ? PART_SECONDS : PART_MULTIPLIER;
    for (enum part part = 0; names[part]; part++)
        if ((seen >> part & 1) == (part == unwanted))
            return error_set(builder->error, "\"%s\" %s", names[part],
                             part == unwanted ? "does not go with this type" : "is missing");
    return !backoff || threshold->track == TRACK_FLOW ||
           error_set(builder->error, "backoff needs track by_flow");
}

bool threshold_parse(struct rule_builder *builder, struct slice value)
{
    struct shared_options *options = shared_options_of(builder->arena, builder->rule);
    if (options->threshold.type && options->filter.type)
        return error_set(builder->error, "a rule has at most two thresholds and detection filters");
    if (options->threshold.type)
        options->filter = options->threshold;
    options->threshold = (struct threshold){0};
    return parse_parts(builder, value, &options->threshold);
}

bool detection_filter_parse(struct rule_builder *builder, struct slice value)
{
    struct threshold *filter = &shared_options_of(builder->arena, builder->rule)->filter;
    if (filter->type)
        return error_set(builder->error,
                         "a detection_filter must be the first of at most two limits");
    filter->type = THRESHOLD_AFTER;
    return parse_parts(builder, value, filter);
}

/* Takes `name` and what follows it up to the next comma. */
static bool take_named(struct rule_builder *builder, struct slice *rest, const char *name,
                       struct slice *value)
{
    struct slice item = slice_trim(slice_split(rest, ','));
    bool named = slice_equal(value_word(&item), slice_of_string(name));
    *value = slice_trim(item);
    return named || error_set(builder->error, "expected \"%s\"", name);
}

static bool take_id(struct rule_builder *builder, struct slice *rest, const char *name,
                    uint32_t *id)
{
    struct slice value;
    return take_named(builder, rest, name, &value) && state_number(builder, value, 0, id);
}

static bool parse_suppression(struct rule_builder *builder, struct slice rest,
                              struct suppression *suppression)
{
    static const char *const tracks[] = {"by_src", "by_dst", "by_either", NULL};
    *suppression = (struct suppression){.by_source = true};
    if (!slice_trim(rest).length)
        return true;
    struct slice value;
    uint8_t track = 0;
    if (!take_named(builder, &rest, "track", &value) ||
        !state_choice(builder, value, "track", tracks, &track))
        return false;
    suppression->by_source = track != TRACK_DESTINATION;
    suppression->by_destination = track != TRACK_SOURCE;
    rest = slice_trim(rest);
    if (!slice_equal(value_word(&rest), SLICE("ip")))
        return error_set(builder->error, "expected \"ip\" and the addresses");
    return builder_address_set(builder, slice_trim(rest), &suppression->addresses);
}

static bool parse_rate_part(struct rule_builder *builder, enum part part, struct slice value,
                            struct rate_filter *filter)
{
    static const char *const actions[] = {"pass", "sdrop",  "log",   "alert",
                                          "drop", "reject", "block", NULL};
    static const uint8_t meanings[] = {ACTION_PASS, ACTION_DROP,   ACTION_ALERT, ACTION_ALERT,
                                       ACTION_DROP, ACTION_REJECT, ACTION_DROP};
    enum { SILENT_ACTIONS = 3 };
    uint8_t action = 0;
    switch (part) {
    case PART_TYPE:
        if (!state_choice(builder, value, "new_action", actions, &action))
            return false;
        filter->action = meanings[action];
        filter->silences = action < SILENT_ACTIONS;
        return true;
    case PART_MULTIPLIER:
        return state_seconds(builder, value, 0, &filter->timeout);
    default:
        return parse_part(builder, part, value, &filter->rate);
    }
}

/* The action and the time-out stand where a threshold has its type and its multiplier. */
static bool parse_rate_filter(struct rule_builder *builder, struct slice rest,
                              struct rate_filter *filter)
{
    static const char *const names[] = {"new_action", "track", "count", "seconds", "timeout", NULL};
    unsigned seen = 0;
    struct slice name, value;
    for (struct slice last = rest; state_next_option(&rest, &name, &value); last = rest) {
        uint8_t part = 0;
        if (slice_equal(name, SLICE("apply_to"))) {
            last = slice_trim(slice_from(slice_trim(last), name.length));
            if (filter->rate.track > TRACK_DESTINATION)
                return error_set(builder->error, "apply_to needs track by_src or by_dst");
            if (!builder_address_set(builder, last, &filter->addresses))
                return false;
            break;
        }
        if (!state_choice(builder, name, "an option", names, &part) ||
            !parse_rate_part(builder, part, value, filter))
            return false;
        seen |= 1U << part;
    }
    for (size_t part = 0; names[part]; part++)
        if (!(seen >> part & 1))
            return error_set(builder->error, "\"%s\" is missing", names[part]);
    return true;
}

bool threshold_config_line(struct rule_builder *builder, struct ruleset *ruleset, struct slice line)
{
    static const char *const commands[] = {"suppress", "threshold", "event_filter", "rate_filter",
                                           NULL};
    enum { COMMAND_SUPPRESS, COMMAND_RATE_FILTER = 3 };
    line = slice_trim(slice_split(&line, '#'));
    if (!line.length)
        return true;
    struct slice word = value_word(&line);
    uint8_t command = 0;
    uint32_t gid = 0, sid = 0;
    if (!state_choice(builder, word, "the command", commands, &command) ||
        !take_id(builder, &line, "gen_id", &gid) || !take_id(builder, &line, "sig_id", &sid))
        return false;
    if (!gid && sid)
        return error_set(builder->error, "gen_id 0 means every rule, so sig_id must be 0 too");
    bool suppresses = command == COMMAND_SUPPRESS, rates = command == COMMAND_RATE_FILTER;
    struct rate_filter filter = {0};
    struct suppression suppression = {0};
    struct threshold threshold = {0};
    if (suppresses ? !parse_suppression(builder, line, &suppression)
        : rates    ? !parse_rate_filter(builder, line, &filter)
                   : !parse_parts(builder, line, &threshold))
        return false;

    for (size_t i = 0; i < ruleset->count; i++) {
        struct rule *rule = ruleset->rules[i];
        if ((sid && rule->sid != sid) || (gid && rule->gid != gid) || rule->action == ACTION_PASS)
            continue;
        struct shared_options *options = shared_options_of(builder->arena, rule);
        if (suppresses) {
            suppression.next = options->suppressions;
            options->suppressions = arena_copy(builder->arena, &suppression, sizeof suppression);
        } else if (rates) {
            filter.next = options->rate_filters;
            options->rate_filters = arena_copy(builder->arena, &filter, sizeof filter);
        } else if (sid || (!options->threshold.type && !options->filter.type)) {
            options->threshold = threshold;
        }
    }
    return true;
}

/* A match with the options of its rule that span flows, as arbiter.c reads it. */
#include "log.h"

const char *const shard_threshold_words[] = {[THRESHOLD_NONE] = "none",
                                             [THRESHOLD_LIMIT] = "limit",
                                             [THRESHOLD_EVERY] = "threshold",
                                             [THRESHOLD_BOTH] = "both",
                                             [THRESHOLD_BACKOFF] = "backoff",
                                             [THRESHOLD_AFTER] = "after",
                                             NULL};
const char *const shard_track_words[] = {
    [TRACK_SOURCE] = "src", [TRACK_DESTINATION] = "dst", [TRACK_PAIR] = "both",
    [TRACK_RULE] = "rule",  [TRACK_FLOW] = "flow",       NULL};
const char *const shard_bit_words[] = {
    [BIT_SET] = "set",      [BIT_UNSET] = "unset",         [BIT_TOGGLE] = "toggle",
    [BIT_IS_SET] = "isset", [BIT_IS_NOT_SET] = "isnotset", NULL};
const char *const shard_set_words[] = {[DATASET_IS_SET] = "isset",
                                       [DATASET_IS_NOT_SET] = "isnotset",
                                       [DATASET_SET] = "set",
                                       [DATASET_UNSET] = "unset",
                                       NULL};

/* A bit for each enum track by which the rule remembers something. A dataset is as a rule's. */
static unsigned tracks_of(const struct rule *rule)
{
    const struct shared_options *options = rule->shared_options;
    if (!options)
        return 0;
    unsigned tracks = options->datasets ? 1U << TRACK_RULE : 0;
    tracks |= options->filter.type ? 1U << options->filter.track : 0;
    tracks |= options->threshold.type ? 1U << options->threshold.track : 0;
    for (const struct rate_filter *filter = options->rate_filters; filter; filter = filter->next)
        tracks |= 1U << filter->rate.track;
    for (const struct host_bit *bit = options->bits; bit; bit = bit->next)
        tracks |= 1U << bit->track;
    return tracks;
}

bool rule_spans_flows(const struct rule *rule)
{
    return tracks_of(rule) & ~(1U << TRACK_FLOW);
}

bool rule_spans_pairs(const struct rule *rule)
{
    return tracks_of(rule) & ~(1U << TRACK_FLOW | 1U << TRACK_PAIR);
}

static void add_period(struct text *json, const struct threshold *threshold)
{
    json_string(json, "track", shard_track_words[threshold->track]);
    json_number(json, "count", threshold->count);
    json_number(json, "seconds", threshold->seconds);
}

static void add_threshold(struct text *json, const char *key, const struct threshold *threshold)
{
    if (!threshold->type)
        return;
    json_open_object(json, key);
    json_string(json, "type", shard_threshold_words[threshold->type]);
    add_period(json, threshold);
    if (threshold->multiplier)
        json_number(json, "multiplier", threshold->multiplier);
    json_close_object(json);
}

static void add_rate_filters(struct text *json, const struct rate_filter *filter,
                             const struct sighting *sighting)
{
    json_open_array(json, "rates");
    for (; filter; filter = filter->next) {
        json_open_object(json, NULL);
        add_period(json, &filter->rate);
        json_number(json, "timeout", filter->timeout);
        json_bool(json, "silences", filter->silences);
        json_bool(json, "applies", rate_filter_applies(filter, sighting));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_bits(struct text *json, const struct host_bit *bit)
{
    json_open_array(json, "bits");
    for (; bit; bit = bit->next) {
        json_open_object(json, NULL);
        json_bytes(json, "name", bit->spelling);
        json_string(json, "do", shard_bit_words[bit->command]);
        json_string(json, "track", shard_track_words[bit->track]);
        json_number(json, "seconds", bit->seconds);
        json_close_object(json);
    }
    json_close_array(json);
}

/* With those of the values that the set's list has, so that `merge` needs no list. */
static void add_use(struct text *json, const struct dataset_use *use,
                    const struct offered_values *values)
{
    const struct dataset *set = use->set;
    json_open_object(json, NULL);
    json_string(json, "name", set->name);
    json_string(json, "do", shard_set_words[use->command]);
    if (set->memcap)
        json_number(json, "room",
                    MIN_OF(MAX_OF(set->memcap, set->size + 1) - set->size, INT64_MAX));
    json_open_array(json, "listed");
    for (size_t i = 0; i < values->count; i++)
        if (dataset_has(set, NULL, values->items[i], &(int32_t){0}))
            json_number(json, NULL, i);
    json_close_array(json);
    json_close_object(json);
}

static void add_buffers(struct text *json, const struct dataset_use *use,
                        const struct offered_values *values)
{
    json_open_array(json, "buffers");
    for (; use; values = values->next) {
        json_open_object(json, NULL);
        json_open_array(json, "values");
        for (size_t i = 0; i < values->count; i++)
            json_base64(json, NULL, values->items[i]);
        json_close_array(json);
        json_open_array(json, "sets");
        for (const struct section *section = use->section; use && use->section == section;
             use = use->next)
            add_use(json, use, values);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_sighting(struct text *json, const struct sighting *sighting)
{
    const struct flow_key *key = sighting->key;
    json_raw(json, "time", SLICE("\"")); /* too large for the numbers of most readers */
    text_add_number(json, sighting->time);
    text_add_char(json, '"');
    if (!key->ip_version)
        return;
    json_address(json, "src", key->addresses[sighting->side], key->ip_version);
    json_address(json, "dst", key->addresses[!sighting->side], key->ip_version);
    if (protocol_has_ports(key->protocol)) {
        json_number(json, "sp", key->ports[sighting->side]);
        json_number(json, "dp", key->ports[!sighting->side]);
    }
    json_number(json, "proto", key->protocol);
    json_number(json, "flow", flow_id_of(sighting));
}

static void add_options(struct text *json, const struct passed_match *match)
{
    const struct event *event = match->event;
    const struct shared_options *options = event->match.rule->shared_options;
    add_sighting(json, event->match.sighting);
    if (options->bits)
        add_bits(json, options->bits);
    if (options->datasets)
        add_buffers(json, options->datasets, event->values);
    add_threshold(json, "filter", &options->filter);
    add_threshold(json, "threshold", &options->threshold);
    if (options->rate_filters)
        add_rate_filters(json, options->rate_filters, event->match.sighting);
}

void passed_match_write(const struct passed_match *match, struct text *json)
{
    const struct rule *rule = match->event->match.rule;
    json_open_object(json, NULL);
    json_number(json, "gid", rule->gid);
    json_number(json, "sid", rule->sid);
    if (!match->may_alert)
        json_bool(json, "silent", true);
    if (match->room) {
        json_number(json, "room", match->room);
        json_bool(json, "first", match->is_first);
    }
    if (rule_spans_flows(rule))
        add_options(json, match);
    json_close_object(json);
}

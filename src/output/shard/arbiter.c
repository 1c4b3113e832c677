/*
 * For `sounder merge`: makes of each match that a shard passed on the rule and the sighting that
 * shared_state.c needs, and asks that. Logs are untrusted, so every number is checked.
 */
#include <stdlib.h>

#include "log.h"
#include "sounder/base64.h"
#include "sounder/json_parser.h"

struct arbiter {
    struct shared_state state;
    struct budget budget;
    struct names bits, set_names;
    ARRAY_OF(struct dataset *) sets; /* by name. Their lists hold only the values met so far */
    uint64_t alerts;                 /* of a crowded packet */
    struct arena arena;              /* for one match */
};

/* The reading of one match. After a fault it goes on with harmless values. */
struct reading {
    struct arbiter *arbiter;
    bool damaged;
};

struct arbiter *arbiter_new(uint64_t memory_cap, struct counters *counters)
{
    struct arbiter *arbiter = must_allocate(1, sizeof *arbiter);
    arbiter->budget.limit = memory_cap;
    arbiter->state.table =
        (struct state_table){hash_random_seed(), &arbiter->budget, .counters = counters};
    return arbiter;
}

void arbiter_free(struct arbiter *arbiter)
{
    if (!arbiter)
        return;
    state_table_free(&arbiter->state.table);
    dataset_store_free(&arbiter->state.unbound_sets);
    for (size_t i = 0; i < arbiter->sets.count; i++) {
        names_free(&arbiter->sets.items[i]->members);
        free(arbiter->sets.items[i]);
    }
    free(arbiter->sets.items);
    names_free(&arbiter->bits);
    names_free(&arbiter->set_names);
    arena_free(&arbiter->arena);
    free(arbiter);
}

/* 0 if it is absent. */
static uint64_t number_of(struct reading *reading, const json_t *value, uint64_t most)
{
    bool sound = json_is_integer(value) && json_integer_value(value) >= 0 &&
                 (uint64_t)json_integer_value(value) <= most;
    reading->damaged |= value && !sound;
    return sound ? (uint64_t)json_integer_value(value) : 0;
}

static uint32_t number_at(struct reading *reading, const json_t *object, const char *key)
{
    return (uint32_t)number_of(reading, json_object_get(object, key), UINT32_MAX);
}

static struct slice text_of(struct reading *reading, const json_t *value)
{
    reading->damaged |= !json_is_string(value);
    return json_is_string(value) ? slice_of(json_string_value(value), json_string_length(value))
                                 : SLICE("");
}

static uint8_t word_at(struct reading *reading, const json_t *object, const char *key,
                       const char *const words[])
{
    struct slice word = text_of(reading, json_object_get(object, key));
    for (uint8_t i = 0; words[i]; i++)
        if (slice_equal(word, slice_of_string(words[i])))
            return i;
    reading->damaged = true;
    return 0;
}

static const json_t *list_at(struct reading *reading, const json_t *object, const char *key)
{
    const json_t *list = json_object_get(object, key);
    reading->damaged |= list && !json_is_array(list);
    return list;
}

static struct threshold read_period(struct reading *reading, const json_t *object)
{
    return (struct threshold){.count = number_at(reading, object, "count"),
                              .seconds = number_at(reading, object, "seconds"),
                              .multiplier = number_at(reading, object, "multiplier"),
                              .track = word_at(reading, object, "track", shard_track_words)};
}

static struct threshold read_threshold(struct reading *reading, const json_t *object)
{
    if (!object)
        return (struct threshold){0};
    struct threshold threshold = read_period(reading, object);
    threshold.type = word_at(reading, object, "type", shard_threshold_words);
    reading->damaged |= threshold.type == THRESHOLD_EVERY && !threshold.count;
    return threshold;
}

static const struct rate_filter *read_rate_filters(struct reading *reading, const json_t *list)
{
    static const struct address_set nobody = {0};
    const struct rate_filter *first = NULL;
    for (size_t i = json_array_size(list); i--;) {
        const json_t *object = json_array_get(list, i);
        const struct rate_filter filter = {
            first, read_period(reading, object),
            json_is_true(json_object_get(object, "applies")) ? NULL : &nobody,
            number_at(reading, object, "timeout"),
            .silences = json_is_true(json_object_get(object, "silences"))};
        first = arena_copy(&reading->arbiter->arena, &filter, sizeof filter);
    }
    return first;
}

static struct host_bit *read_bits(struct reading *reading, const json_t *list)
{
    struct host_bit *first = NULL;
    for (size_t i = json_array_size(list); i--;) {
        const json_t *object = json_array_get(list, i);
        const struct host_bit bit = {
            .next = first,
            .name = names_intern(&reading->arbiter->bits,
                                 text_of(reading, json_object_get(object, "name"))),
            .seconds = number_at(reading, object, "seconds"),
            .command = word_at(reading, object, "do", shard_bit_words),
            .track = word_at(reading, object, "track", shard_track_words)};
        first = arena_copy(&reading->arbiter->arena, &bit, sizeof bit);
    }
    return first;
}

static struct dataset *set_named(struct arbiter *arbiter, struct slice name)
{
    uint32_t number = names_intern(&arbiter->set_names, name);
    if (number == arbiter->sets.count) {
        struct dataset *set = *ARRAY_PUSH(&arbiter->sets) = must_allocate(1, sizeof *set);
        set->edits = dataset_store_edits(&arbiter->state.unbound_sets, set);
    }
    return arbiter->sets.items[number];
}

static struct dataset_use read_use(struct reading *reading, const json_t *object,
                                   const struct offered_values *values)
{
    struct dataset *set =
        set_named(reading->arbiter, text_of(reading, json_object_get(object, "name")));
    const json_t *listed = list_at(reading, object, "listed");
    set->memcap = number_of(reading, json_object_get(object, "room"), INT64_MAX);
    for (size_t i = 0; i < json_array_size(listed); i++) {
        uint64_t index = number_of(reading, json_array_get(listed, i), UINT32_MAX);
        reading->damaged |= index >= values->count;
        if (!reading->damaged)
            names_intern(&set->members, values->items[index]);
    }
    return (struct dataset_use){.set = set,
                                .command = word_at(reading, object, "do", shard_set_words)};
}

static struct offered_values *read_values(struct reading *reading, const json_t *list)
{
    struct arena *arena = &reading->arbiter->arena;
    struct offered_values *values = ARENA_NEW(arena, struct offered_values);
    values->count = json_array_size(list);
    values->items = arena_take(arena, (values->count + 1) * sizeof *values->items);
    for (size_t i = 0; i < values->count; i++) {
        struct slice text = text_of(reading, json_array_get(list, i));
        uint8_t *bytes = arena_take(arena, text.length + 1);
        values->items[i] = slice_of(bytes, base64_decode_text(text, BASE64_STRICT, bytes));
        reading->damaged |= text.length && !values->items[i].length;
    }
    return values;
}

static const struct offered_values *read_buffers(struct reading *reading, const json_t *list,
                                                 const struct dataset_use **uses)
{
    struct arena *arena = &reading->arbiter->arena;
    const struct offered_values *first = NULL;
    for (size_t i = json_array_size(list); i--;) {
        const json_t *buffer = json_array_get(list, i), *sets = list_at(reading, buffer, "sets");
        struct offered_values *values = read_values(reading, list_at(reading, buffer, "values"));
        const struct section *section = ARENA_NEW(arena, struct section); /* to group its uses */
        reading->damaged |= !json_array_size(sets);
        for (size_t at = json_array_size(sets); at--;) {
            struct dataset_use use = read_use(reading, json_array_get(sets, at), values);
            use.section = section;
            use.next = *uses;
            *uses = arena_copy(arena, &use, sizeof use);
        }
        values->next = first;
        first = values;
    }
    return first;
}

static struct flow_key read_key(struct reading *reading, const json_t *match)
{
    static const char *const ends[][2] = {{"src", "sp"}, {"dst", "dp"}};
    struct flow_key key = {
        .protocol = (uint8_t)number_of(reading, json_object_get(match, "proto"), UINT8_MAX)};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const json_t *address = json_object_get(match, ends[i][0]);
        if (address &&
            !address_parse(text_of(reading, address), &key.addresses[i], &key.ip_version))
            reading->damaged = true;
        key.ports[i] = (uint16_t)number_of(reading, json_object_get(match, ends[i][1]), UINT16_MAX);
    }
    return key;
}

/* Thresholds tell flows apart by a hash of their key and their start, as they do in a sensor. */
static void stand_in_for_flow(struct sighting *sighting, struct flow_key *key)
{
    sighting->side =
        address_less(key->addresses[1], key->addresses[0]) ||
        (address_equal(key->addresses[1], key->addresses[0]) && key->ports[1] < key->ports[0]);
    if (sighting->side)
        *key = (struct flow_key){{key->addresses[1], key->addresses[0]},
                                 {key->ports[1], key->ports[0]},
                                 key->protocol,
                                 .ip_version = key->ip_version};
}

static enum ruling judge(struct arbiter *arbiter, const json_t *match)
{
    struct reading reading = {arbiter, !json_is_object(match)};
    struct shared_options options = {
        read_threshold(&reading, json_object_get(match, "filter")),
        read_threshold(&reading, json_object_get(match, "threshold")),
        .rate_filters = read_rate_filters(&reading, list_at(&reading, match, "rates")),
        .bits = read_bits(&reading, list_at(&reading, match, "bits"))};
    const struct offered_values *values =
        read_buffers(&reading, list_at(&reading, match, "buffers"), &options.datasets);
    const struct rule rule = {.shared_options = &options,
                              .gid = number_at(&reading, match, "gid"),
                              .sid = number_at(&reading, match, "sid")};
    struct flow_key key = read_key(&reading, match);
    const struct flow_totals totals = {
        .start = number_of(&reading, json_object_get(match, "flow"), INT64_MAX)};
    struct sighting sighting = {.key = &key, .totals = totals.start ? &totals : NULL};
    stand_in_for_flow(&sighting, &key);
    const json_t *time = json_object_get(match, "time");
    uint32_t room = number_at(&reading, match, "room");
    if ((time && !slice_to_number(text_of(&reading, time), 10, &sighting.time)) || reading.damaged)
        return RULING_DAMAGED;

    if (json_is_true(json_object_get(match, "first")))
        arbiter->alerts = 0;
    return shared_state_apply(&arbiter->state, &rule, &sighting, values).fate == FATE_ALERTED &&
                   !json_is_true(json_object_get(match, "silent")) &&
                   shared_state_admit(&arbiter->state, &rule, &sighting).fate == FATE_ALERTED &&
                   (!room || ++arbiter->alerts <= room)
               ? RULING_ALERTS
               : RULING_SILENT;
}

/* An alert that its shard held back is the last member, as a string. */
static bool unwrap(struct arbiter *arbiter, struct slice *alert)
{
    const struct slice type = SLICE("\"event_type\":\"undecided\""), key = SLICE(",\"undecided\":");
    if (!memmem(alert->data, alert->length, type.data, type.length))
        return true;
    const uint8_t *at = memmem(alert->data, alert->length, key.data, key.length);
    struct slice rest =
        at ? slice_from(*alert, (size_t)(at - alert->data) + key.length) : SLICE("");
    json_t *string = json_loadb((const char *)rest.data, rest.length, JSON_DECODE_ANY, NULL);
    struct slice line = arena_slice(&arbiter->arena, text_of(&(struct reading){0}, string));
    json_decref(string);
    *alert = slice_head(line, line.length - 1);
    return line.length && line.data[line.length - 1] == '}' &&
           slice_find_byte(line, '\n') == SLICE_NOT_FOUND;
}

enum ruling arbiter_decide(struct arbiter *arbiter, const struct shard_line *line,
                           struct slice *alert)
{
    arena_reset(&arbiter->arena);
    json_t *match =
        json_loadb((const char *)line->match.data, line->match.length, JSON_ALLOW_NUL, NULL);
    enum ruling ruling = judge(arbiter, match);
    json_decref(match);
    *alert = line->event;
    return ruling == RULING_ALERTS && !unwrap(arbiter, alert) ? RULING_DAMAGED : ruling;
}

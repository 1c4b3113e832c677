/* dataset and datarep: whether the sticky buffer is in a list or new to it, and with what score. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "../payload/step.h"
#include "lists.h"
#include "sounder/captures.h"
#include "sounder/settings.h"

enum { MOST_HASHSIZE = 1 << 24, MOST_SCORE = UINT16_MAX, NO_SCORE = -1 };

enum dataset_type { TYPE_STRING, TYPE_MD5, TYPE_SHA256, TYPE_IPV4, TYPE_IP, TYPE_UNSTATED };

struct dataset {
    uint8_t type;
    bool grows;       /* its rules use `set` */
    const char *file; /* as it was written; empty for none */
    const char *path; /* where it was found */
    uint64_t memcap, hashsize, size;
    struct names members;
    int32_t *scores;     /* by member, once datarep uses the set */
    struct text decoded; /* the line being read */
    bool is_json;
    struct names objects;        /* of a set in JSON */
    ARRAY_OF(uint32_t) contexts; /* by member: its object */
};

struct definition {
    uint8_t type;
    bool grows, saved;
    struct slice file;
    uint64_t memcap, hashsize; /* 0 if unstated */
    bool is_json;
    struct json_layout layout;
    struct slice context_key;
};

struct membership {
    struct step step;
    const struct dataset *set;
    bool wanted;
    struct slice context_key; /* empty if alerts get no context */
};

static bool decode_base64(struct slice line, struct text *bytes)
{
    if (line.length % 4)
        return false;
    int length =
        EVP_DecodeBlock((uint8_t *)text_reserve(bytes, line.length), line.data, (int)line.length);
    if (length < 3)
        return false;
    int padding = (line.data[line.length - 1] == '=') + (line.data[line.length - 2] == '=');
    bytes->length = (size_t)(length - padding);
    return true;
}

static bool decode_hex(struct slice line, size_t length, struct text *bytes)
{
    uint8_t *digest = (uint8_t *)text_reserve(bytes, length);
    bytes->length = length;
    return list_decode_hex(line, length, digest);
}

static bool decode_address(struct slice line, bool allows_ipv6, struct text *bytes)
{
    struct address address;
    uint8_t version = 0;
    if (!address_parse(line, &address, &version) || (version == 6 && !allows_ipv6))
        return false;
    uint64_t wire[] = {htobe64(address.high), htobe64(address.low)};
    text_add(bytes, slice_from(slice_of(wire, sizeof wire), version == 4 ? 12 : 0));
    return true;
}

static bool decode_member(struct dataset *set, struct slice value)
{
    set->decoded.length = 0;
    if (set->type == TYPE_STRING && set->is_json) {
        text_add(&set->decoded, value);
        return true;
    }
    if (set->type == TYPE_STRING)
        return decode_base64(value, &set->decoded);
    if (set->type == TYPE_MD5 || set->type == TYPE_SHA256)
        return decode_hex(value, set->type == TYPE_MD5 ? 16 : 32, &set->decoded);
    return decode_address(value, set->type == TYPE_IP, &set->decoded);
}

static const char *const forms[] = {"base64", "32 hexadecimal digits", "64 hexadecimal digits",
                                    "an IPv4 address", "an IP address"};

/* A value's first object counts. */
static const char *add_json_member(void *list, struct slice value, struct slice object)
{
    struct dataset *set = list;
    if (!decode_member(set, value))
        return forms[set->type];
    if (names_intern(&set->members, text_slice(&set->decoded)) == set->contexts.count)
        *ARRAY_PUSH(&set->contexts) = names_intern(&set->objects, object);
    return NULL;
}

static const char *add_member(void *list, struct slice line)
{
    struct dataset *set = list;
    if (!decode_member(set, list_field(&line)))
        return forms[set->type];
    names_intern(&set->members, text_slice(&set->decoded));
    return NULL;
}

/* As in Suricata, a missing score is 0, and a value's first line counts. */
static const char *add_score(void *list, struct slice line)
{
    struct dataset *set = list;
    if (!decode_member(set, list_field(&line)))
        return NULL; /* add_member has named it */
    struct slice digits = list_field(&line);
    uint64_t score = 0;
    if (digits.length && !list_number(digits, MOST_SCORE, &score))
        return "a score from 0 to 65535";
    uint32_t member = names_find(&set->members, text_slice(&set->decoded));
    if (member != NAME_UNKNOWN && set->scores[member] == NO_SCORE)
        set->scores[member] = (int32_t)score;
    return NULL;
}

static void free_dataset(void *object)
{
    struct dataset *set = object;
    names_free(&set->members);
    text_free(&set->decoded);
    names_free(&set->objects);
    free(set->contexts.items);
    free(set->scores);
    free(set);
}

enum { SET_TYPE, SET_LOAD, SET_STATE, SET_SAVE, SET_MEMCAP, SET_HASHSIZE };

static const struct setting_row rows[] = {
    [SET_TYPE] = {"type", SETTING_TEXT, NULL,
                  .help = "The type of the set of this name, if its rule gives none"},
    [SET_LOAD] = {"load", SETTING_TEXT, NULL, .help = "The file that fills the set"},
    [SET_STATE] = {"state", SETTING_TEXT, NULL, .help = "As the `state` option of a rule"},
    [SET_SAVE] = {"save", SETTING_TEXT, NULL, .help = "As the `save` option of a rule"},
    [SET_MEMCAP] = {"memcap", SETTING_SIZE, NULL, .help = "As the `memcap` option of a rule"},
    [SET_HASHSIZE] = {"hashsize", SETTING_NUMBER, NULL, "As the `hashsize` option of a rule",
                      .least = 1, .most = MOST_HASHSIZE},
    {0},
};

const struct setting_table dataset_settings = {"datasets.*", rows};

static const struct setting *settings_of_set(const struct rule_builder *builder, struct slice name)
{
    const struct setting *all =
        builder->settings ? setting_find(settings_root(builder->settings), "datasets") : NULL;
    const struct setting *node = setting_first(all);
    while (node && !slice_equal(name, slice_of_string(setting_name(node))))
        node = setting_next(node);
    return node;
}

static bool parse_type(struct rule_builder *builder, struct slice word, uint8_t *type)
{
    static const char *const names[] = {"string", "md5", "sha256", "ipv4", "ip", "ipv6", NULL};
    if (!state_choice(builder, word, "type", names, type))
        return false;
    *type = MIN_OF(*type, TYPE_IP);
    return true;
}

/* What the rule leaves out comes from `datasets.NAME` in the settings. */
static bool complete_definition(struct rule_builder *builder, struct slice name,
                                struct definition *definition)
{
    const struct setting *node = settings_of_set(builder, name);
    const char *type = setting_read_text(node, &rows[SET_TYPE]);
    const char *file = setting_read_text(node, &rows[SET_LOAD]);
    if (!file)
        file = setting_read_text(node, &rows[SET_STATE]);
    if (file && !definition->file.length)
        definition->file = slice_of_string(file);
    definition->saved |= setting_at(node, &rows[SET_STATE]) || setting_at(node, &rows[SET_SAVE]);
    if ((type && definition->type == TYPE_UNSTATED &&
         !parse_type(builder, slice_of_string(type), &definition->type)) ||
        (!definition->memcap &&
         !setting_read_number(node, &rows[SET_MEMCAP], &definition->memcap, builder->error)) ||
        (!definition->hashsize &&
         !setting_read_number(node, &rows[SET_HASHSIZE], &definition->hashsize, builder->error)))
        return false;
    return (definition->type != TYPE_UNSTATED && (definition->file.length || definition->grows)) ||
           error_set(builder->error, "the first use of the set \"%.*s\" needs `type`%s",
                     SLICE_FORMAT(name), definition->grows ? "" : " and `load`");
}

static bool can_honour(struct rule_builder *builder, const struct definition *definition)
{
    const struct json_layout *layout = &definition->layout;
    if (definition->is_json && (definition->grows || !layout->value_key.length))
        return error_set(builder->error, "a set in JSON needs value_key, and cannot be added to");
    if (!definition->is_json &&
        (layout->value_key.length || layout->array_key.length || layout->remove_key))
        return error_set(builder->error,
                         "value_key, array_key and remove_key need format json or ndjson");
    if (layout->remove_key && slice_find_byte(layout->value_key, '.') != SLICE_NOT_FOUND)
        return error_set(builder->error, "remove_key needs a value_key without dots");
    if (definition->grows && definition->saved)
        return error_set(builder->error, "what `set` adds lasts for the run and is not saved; "
                                         "take out `save`, and write `load` for `state`");
    return !definition->grows || !definition->hashsize ||
           error_set(builder->error,
                     "what `set` adds is in a table that sizes itself; take out hashsize");
}

/* The table starts with this many slots, and still grows. */
static void reserve_slots(struct names *members, uint64_t count)
{
    members->slot_count = 1;
    while (members->slot_count < count)
        members->slot_count *= 2;
    members->slots = must_allocate(members->slot_count, sizeof *members->slots);
}

static uint64_t bytes_held(const struct names *members)
{
    uint64_t bytes = members->slot_count * sizeof *members->slots;
    for (size_t i = 0; i < members->list.count; i++)
        bytes += sizeof(struct slice) + members->list.items[i].length;
    return bytes;
}

static bool fill(struct rule_builder *builder, struct dataset *set,
                 const struct definition *definition)
{
    struct slice file = definition->file;
    if (set->hashsize)
        reserve_slots(&set->members, set->hashsize);
    set->path = file.length ? list_find(builder, file) : NULL;
    if (set->path &&
        !(set->is_json
              ? list_read_json(builder, set->path, &definition->layout, add_json_member, set)
              : list_read(builder, set->path, LIST_ONE_GOOD_LINE, add_member, set)))
        return false;
    set->size = bytes_held(&set->members) + bytes_held(&set->objects);
    return !set->memcap || set->size < set->memcap ||
           error_set(builder->error, "the set takes %" PRIu64 " bytes, and its memcap is %" PRIu64,
                     set->size, set->memcap);
}

static struct dataset *load(struct rule_builder *builder, struct slice name,
                            struct definition definition)
{
    if (!complete_definition(builder, name, &definition) || !can_honour(builder, &definition))
        return NULL;
    struct dataset *set = must_allocate(1, sizeof *set);
    *set = (struct dataset){.type = definition.type,
                            .grows = definition.grows,
                            .is_json = definition.is_json,
                            .file = arena_string(builder->arena, definition.file),
                            .memcap = definition.memcap,
                            .hashsize = definition.hashsize};
    if (!fill(builder, set, &definition)) {
        free_dataset(set);
        return NULL;
    }
    builder_own(builder, free_dataset, set);
    return set;
}

static bool agrees(const struct dataset *set, const struct definition *definition)
{
    return (definition->type == TYPE_UNSTATED || definition->type == set->type) &&
           (!definition->file.length ||
            slice_equal(definition->file, slice_of_string(set->file))) &&
           (!definition->memcap || definition->memcap == set->memcap) &&
           (!definition->hashsize || definition->hashsize == set->hashsize);
}

static struct dataset *find_or_load(struct rule_builder *builder, struct slice name,
                                    struct definition definition)
{
    struct text key = {0};
    text_format(&key, "dataset %.*s", SLICE_FORMAT(name));
    void **slot = builder_shared(builder, text_slice(&key));
    text_free(&key);
    if (!*slot)
        return *slot = load(builder, name, definition);
    struct dataset *set = *slot;
    if (set->grows != definition.grows)
        error_set(builder->error,
                  "the set \"%.*s\" cannot be both added to with `set` and tested "
                  "with isset or isnotset",
                  SLICE_FORMAT(name));
    else if (!agrees(set, &definition))
        error_set(builder->error,
                  "the set \"%.*s\" already has another type, file, memcap or hashsize",
                  SLICE_FORMAT(name));
    else if (can_honour(builder, &definition))
        return set;
    return NULL;
}

static bool parse_setting(struct rule_builder *builder, struct slice name, struct slice value,
                          struct definition *definition)
{
    static const char *const names[] = {"type",      "load",       "state",       "save",
                                        "memcap",    "format",     "context_key", "value_key",
                                        "array_key", "remove_key", "hashsize",    NULL};
    enum {
        OPTION_TYPE,
        OPTION_LOAD,
        OPTION_STATE,
        OPTION_SAVE,
        OPTION_MEMCAP,
        OPTION_FORMAT,
        OPTION_CONTEXT_KEY,
        OPTION_VALUE_KEY,
        OPTION_ARRAY_KEY,
        OPTION_REMOVE_KEY
    };
    static const char *const formats[] = {"csv", "json", "ndjson", NULL};
    enum { FORMAT_CSV, FORMAT_JSON, FORMAT_NDJSON };
    uint8_t option = 0, format = 0;
    if (!state_choice(builder, name, "an option", names, &option))
        return false;
    switch (option) {
    case OPTION_TYPE:
        return parse_type(builder, value, &definition->type);
    case OPTION_LOAD:
    case OPTION_STATE:
        definition->saved |= option == OPTION_STATE;
        return value_string(builder, value, &definition->file);
    case OPTION_SAVE:
        return error_set(builder->error, "sets are not saved; take out `save`");
    case OPTION_FORMAT:
        if (!state_choice(builder, value, "format", formats, &format))
            return false;
        definition->is_json = format != FORMAT_CSV;
        definition->layout.by_lines = format == FORMAT_NDJSON;
        return true;
    case OPTION_CONTEXT_KEY:
        return value_string(builder, value, &definition->context_key);
    case OPTION_VALUE_KEY:
        return value_string(builder, value, &definition->layout.value_key);
    case OPTION_ARRAY_KEY:
        return value_string(builder, value, &definition->layout.array_key);
    case OPTION_REMOVE_KEY:
        definition->layout.remove_key = true;
        return !value.length || error_set(builder->error, "remove_key takes no value");
    case OPTION_MEMCAP:
        return size_from_text(value, &definition->memcap) ||
               error_set(builder->error, "expected a size such as 10mb, not \"%.*s\"",
                         SLICE_FORMAT(value));
    default:
        return ((slice_to_number(value, 0, &definition->hashsize) ||
                 size_from_text(value, &definition->hashsize)) &&
                definition->hashsize <= MOST_HASHSIZE) ||
               error_set(builder->error, "expected a number up to %d, not \"%.*s\"", MOST_HASHSIZE,
                         SLICE_FORMAT(value));
    }
}

static struct dataset *parse_set(struct rule_builder *builder, struct slice name,
                                 struct slice options, bool grows, struct slice *context_key)
{
    if (builder_buffer(builder) == BUFFER_PAYLOAD) {
        error_set(builder->error, "needs a sticky buffer before it");
        return NULL;
    }
    struct definition definition = {.type = TYPE_UNSTATED, .grows = grows};
    for (struct slice option, value; state_next_option(&options, &option, &value);)
        if (!parse_setting(builder, option, value, &definition))
            return NULL;
    *context_key = definition.context_key;
    return find_or_load(builder, name, definition);
}

static bool has_type(struct slice value, enum dataset_type type)
{
    static const size_t lengths[] = {
        [TYPE_MD5] = 16, [TYPE_SHA256] = 32, [TYPE_IPV4] = 4, [TYPE_IP] = 16};
    return type == TYPE_STRING || value.length == lengths[type] ||
           (type == TYPE_IP && value.length == 4);
}

/* For `set`, this finds the values that the file lacks. The merge decides whether they are new. */
static bool run(const void *data, struct verifier *verifier, struct attempt *attempt,
                struct place *place)
{
    const struct membership *test = data;
    attempt->matched = (struct range){0, place_end(place)};
    uint32_t member = names_find(&test->set->members, place->data);
    if (UNLIKELY(verifier->capturing) && test->context_key.length && member != NAME_UNKNOWN)
        verifier_note(verifier, CAPTURE_ALERT_JSON, test->context_key,
                      test->set->objects.list.items[test->set->contexts.items[member]]);
    return place->data.length && (!test->set->grows || has_type(place->data, test->set->type)) &&
           (member != NAME_UNKNOWN) == test->wanted;
}

static void analyse(const void *data, struct analysis *analysis)
{
    (void)data;
    analysis->traits.anchored = analysis->traits.needs_end = true;
}

static bool add_addition(struct rule_builder *builder, struct slice name,
                         const struct membership *test)
{
    struct shared_options *options = shared_options_of(builder->arena, builder->rule);
    if (options->addition)
        return error_set(builder->error, "a rule can add to only one set");
    if (builder->language->buffers[builder_buffer(builder)].flags & BUFFER_HEADER)
        return error_set(builder->error, "a packet's header cannot be added to a set");
    options->addition = ARENA_NEW(builder->arena, struct dataset_addition);
    *options->addition = (struct dataset_addition){
        .set = hash_bytes(name, 0),
        .memcap = test->set->memcap ? test->set->memcap - test->set->size : 0,
        .step = test,
    };
    return true;
}

bool dataset_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const commands[] = {"isset", "isnotset", "set", NULL};
    enum { COMMAND_IS_SET, COMMAND_IS_NOT_SET, COMMAND_SET };
    static const struct op_type type = {.run = run, .analyse = analyse, .cost = 2};
    struct slice word = slice_trim(slice_split(&value, ','));
    struct slice name = slice_trim(slice_split(&value, ','));
    uint8_t command = 0;
    if (!state_choice(builder, word, "the command", commands, &command))
        return false;
    struct membership *test = ARENA_NEW(builder->arena, struct membership);
    test->set = parse_set(builder, name, value, command == COMMAND_SET, &test->context_key);
    test->wanted = command == COMMAND_IS_SET;
    if (!test->set)
        return false;
    if (test->context_key.length && !test->set->is_json)
        return error_set(builder->error, "context_key needs format json or ndjson");
    if (test->context_key.length && test->wanted)
        builder->rule->effects |= EFFECT_CAPTURES;
    step_add(builder, &type, &test->step);
    return !test->set->grows || add_addition(builder, name, test);
}

struct score_test {
    struct step step;
    const struct dataset *set;
    int32_t least, most;
};

static bool score_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                      struct place *place)
{
    (void)verifier;
    const struct score_test *test = data;
    attempt->matched = (struct range){0, place_end(place)};
    uint32_t member = names_find(&test->set->members, place->data);
    return member != NAME_UNKNOWN && test->least <= test->set->scores[member] &&
           test->set->scores[member] <= test->most;
}

/* In a second reading, since for `dataset` anything may follow a value. */
static bool read_scores(struct rule_builder *builder, struct dataset *set)
{
    if (set->scores || !set->members.list.count)
        return true;
    set->scores = must_allocate(set->members.list.count + 1, sizeof *set->scores);
    for (size_t i = 0; i < set->members.list.count; i++)
        set->scores[i] = NO_SCORE;
    if (list_read(builder, set->path, LIST_ONE_GOOD_LINE, add_score, set))
        return true;
    free(set->scores);
    set->scores = NULL;
    return false;
}

bool datarep_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const operators[] = {"<", "==", ">", NULL};
    enum { LESS, EQUAL, GREATER };
    static const struct op_type type = {.run = score_run, .analyse = analyse, .cost = 2};
    struct slice name = slice_trim(slice_split(&value, ','));
    uint8_t relation = 0;
    int64_t score = 0;
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the operator", operators,
                      &relation) ||
        !value_number(builder, slice_split(&value, ','), 0, MOST_SCORE, &score))
        return false;
    struct slice context_key;
    struct dataset *set = parse_set(builder, name, value, false, &context_key);
    if (set && (set->is_json || context_key.length))
        return error_set(builder->error, "a set in JSON has no scores");
    if (!set || !read_scores(builder, set))
        return false;
    struct score_test *test = ARENA_NEW(builder->arena, struct score_test);
    test->set = set;
    test->least = relation == LESS ? 0 : (int32_t)score + (relation == GREATER);
    test->most = relation == GREATER ? MOST_SCORE : (int32_t)score - (relation == LESS);
    step_add(builder, &type, &test->step);
    return true;
}

/* Report runs the option's section again, by itself, and after the flow has moved on. */
bool dataset_finish(struct rule_builder *builder)
{
    const struct rule *rule = builder->rule;
    struct dataset_addition *addition = rule->shared_options->addition;
    if (rule->flow_options && flow_options_change(rule->flow_options))
        return error_set(builder->error, "a rule with dataset:set cannot change flowbits or "
                                         "flowint: set an xbit instead");
    if (rule->flags & RULE_VARIABLES || ((const struct step *)addition->step)->decoded)
        return error_set(builder->error, "dataset:set cannot be combined with base64_data, or with "
                                         "values that byte_extract or byte_math pass on");
    for (size_t i = 0; i < rule->section_count; i++)
        for (size_t step = 0; step < rule->sections[i].op_count; step++)
            if (rule->sections[i].ops[step].data == addition->step)
                addition->section = &rule->sections[i];
    return true;
}

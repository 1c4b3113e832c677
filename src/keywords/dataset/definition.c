/* What the options of a rule and the settings say of a set. */
#include "parts.h"
#include "sounder/settings.h"

enum { MOST_HASHSIZE = 1 << 24 };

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

enum { DATA_FOLDER_ROW, ALLOW_WRITE, DEFAULT_MEMCAP, DEFAULT_HASHSIZE };

static const struct setting_row general_rows[] = {
    [DATA_FOLDER_ROW] = {"default-data-dir", SETTING_TEXT, "/var/lib/sounder/data",
                         .help = "As `--data-dir`: the only folder that [datasets are "
                                 "saved](control.md#stored-datasets) in"},
    [ALLOW_WRITE] = {"datasets.rules.allow-write", SETTING_BOOL, "yes",
                     .help = "Let rules use `save` and `state`"},
    [DEFAULT_MEMCAP] = {"datasets.defaults.memcap", SETTING_SIZE, NULL,
                        .help = "The `memcap` of a set that has none"},
    [DEFAULT_HASHSIZE] = {"datasets.defaults.hashsize", SETTING_NUMBER, NULL,
                          "The `hashsize` of a set that has none", .least = 1,
                          .most = MOST_HASHSIZE},
    {0},
};

const struct setting_table dataset_general_settings = {"", general_rows};

static const struct setting *root_of(const struct settings *settings)
{
    return settings ? settings_root(settings) : NULL;
}

const char *dataset_folder(const struct settings *settings)
{
    return setting_read_text(root_of(settings), &general_rows[DATA_FOLDER_ROW]);
}

const struct setting *definition_next(const struct settings *settings,
                                      const struct setting *previous)
{
    const struct setting *node = previous
                                     ? setting_next(previous)
                                     : setting_first(setting_find(root_of(settings), "datasets"));
    while (node &&
           (strcmp(setting_name(node), "defaults") == 0 ||
            strcmp(setting_name(node), "limits") == 0 || strcmp(setting_name(node), "rules") == 0))
        node = setting_next(node);
    return node;
}

static bool parse_type(struct rule_builder *builder, struct slice word, uint8_t *type)
{
    return dataset_type_named(word, type) ||
           error_set(builder->error,
                     "type must be string, md5, sha256, ipv4, ip or ipv6, not \"%.*s\"",
                     SLICE_FORMAT(word));
}

static void default_file(struct slice *file, const struct setting *node,
                         const struct setting_row *row)
{
    const char *given = setting_read_text(node, row);
    if (given && !file->length)
        *file = slice_of_string(given);
}

static bool default_number(struct rule_builder *builder, uint64_t *number,
                           const struct setting *node, const struct setting_row *row)
{
    return *number || setting_read_number(node, row, number, builder->error);
}

bool definition_complete(struct rule_builder *builder, struct slice name,
                         struct definition *definition)
{
    const struct setting *root = root_of(builder->settings);
    const struct setting *node = definition_next(builder->settings, NULL);
    while (node && !slice_equal(name, slice_of_string(setting_name(node))))
        node = definition_next(builder->settings, node);
    default_file(&definition->load, node, &rows[SET_LOAD]);
    default_file(&definition->load, node, &rows[SET_STATE]);
    default_file(&definition->save, node, &rows[SET_SAVE]);
    default_file(&definition->save, node, &rows[SET_STATE]);
    const char *type = setting_read_text(node, &rows[SET_TYPE]);
    if (definition->type == TYPE_UNSTATED && !type)
        return error_set(builder->error, "the first use of the set \"%.*s\" needs `type`",
                         SLICE_FORMAT(name));
    return (definition->type != TYPE_UNSTATED ||
            parse_type(builder, slice_of_string(type), &definition->type)) &&
           default_number(builder, &definition->memcap, node, &rows[SET_MEMCAP]) &&
           default_number(builder, &definition->memcap, root, &general_rows[DEFAULT_MEMCAP]) &&
           default_number(builder, &definition->hashsize, node, &rows[SET_HASHSIZE]) &&
           default_number(builder, &definition->hashsize, root, &general_rows[DEFAULT_HASHSIZE]);
}

bool definition_place(const struct rule_builder *builder, struct slice file, struct slice *inside,
                      struct error *error)
{
    struct slice folder = slice_of_string(dataset_folder(builder->settings));
    while (folder.length && folder.data[folder.length - 1] == '/')
        folder.length--;
    *inside = file;
    if (slice_starts_with(file, SLICE("/")) && slice_starts_with(file, folder) &&
        slice_starts_with(slice_from(file, folder.length), SLICE("/")))
        *inside = slice_from(file, folder.length + 1);
    while (slice_starts_with(*inside, SLICE("./")))
        *inside = slice_from(*inside, 2);
    bool plain = inside->length && inside->data[inside->length - 1] != '/';
    for (struct slice rest = *inside; plain && rest.length;) {
        struct slice step = slice_split(&rest, '/');
        plain = step.length && step.data[0] != '.';
    }
    return plain || error_set(error,
                              "sets are saved only within the data folder, so \"%.*s\" must be a "
                              "relative path of which no step begins with a dot",
                              SLICE_FORMAT(file));
}

static bool parse_file(struct rule_builder *builder, struct slice value, struct slice *file)
{
    if (file->length)
        return error_set(builder->error,
                         "give either `state`, or `load` and `save`, and each once");
    return value_string(builder, value, file) &&
           (file->length || error_set(builder->error, "a file's name is missing"));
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
        return parse_file(builder, value, &definition->load);
    case OPTION_SAVE:
        return parse_file(builder, value, &definition->save);
    case OPTION_STATE:
        return parse_file(builder, value, &definition->load) &&
               parse_file(builder, value, &definition->save);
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

static bool may_write(struct rule_builder *builder)
{
    bool allowed = true;
    return setting_read_bool(root_of(builder->settings), &general_rows[ALLOW_WRITE], &allowed,
                             builder->error) &&
           (allowed ||
            error_set(builder->error, "datasets.rules.allow-write forbids `save` and `state`"));
}

bool definition_parse(struct rule_builder *builder, struct slice options,
                      struct definition *definition)
{
    *definition = (struct definition){.type = TYPE_UNSTATED};
    for (struct slice option, value; state_next_option(&options, &option, &value);)
        if (!parse_setting(builder, option, value, definition))
            return false;
    const struct json_layout *layout = &definition->layout;
    if (definition->is_json && !layout->value_key.length)
        return error_set(builder->error, "a set in JSON needs value_key");
    if (!definition->is_json &&
        (layout->value_key.length || layout->array_key.length || layout->remove_key))
        return error_set(builder->error,
                         "value_key, array_key and remove_key need format json or ndjson");
    if (layout->remove_key && slice_find_byte(layout->value_key, '.') != SLICE_NOT_FOUND)
        return error_set(builder->error, "remove_key needs a value_key without dots");
    return !definition->save.length || may_write(builder);
}

/* Lists in JSON: an array of objects, or an object on each line. */
#include <stdlib.h>

#include "lists.h"
#include "sounder/json_parser.h"

struct reading {
    const struct json_layout *layout;
    json_adder *add;
    void *list;
};

static json_t *follow(json_t *node, struct slice path)
{
    while (node && path.length) {
        struct slice step = slice_split(&path, '.');
        node = json_object_getn(node, (const char *)step.data, step.length);
    }
    return node;
}

static const char *add_object(const struct reading *reading, json_t *object)
{
    struct slice key = reading->layout->value_key;
    json_t *value = follow(object, key);
    if (!json_is_string(value))
        return "an object with a string at value_key";
    json_incref(value);
    if (reading->layout->remove_key)
        json_object_deln(object, (const char *)key.data, key.length);
    char *text = json_dumps(object, JSON_COMPACT);
    if (!text)
        out_of_memory();
    const char *expected =
        reading->add(reading->list, slice_of(json_string_value(value), json_string_length(value)),
                     slice_of_string(text));
    free(text);
    json_decref(value);
    return expected;
}

struct entry_counts {
    uint32_t good, bad;
};

/* Only the first bad entry is named. In an array, its place stands for the line. */
static void count_entry(struct rule_builder *builder, const char *path, uint32_t place,
                        const char *expected, struct entry_counts *tally)
{
    if (expected)
        builder_skip_list_line(builder, path, place, tally->bad++ ? NULL : expected);
    else
        tally->good++;
}

static void read_lines(struct rule_builder *builder, const char *path,
                       const struct reading *reading, struct slice rest, struct entry_counts *tally)
{
    for (uint32_t number = 1; rest.length; number++) {
        struct slice line = slice_trim(slice_split(&rest, '\n'));
        if (!line.length)
            continue;
        json_t *object = json_loadb((const char *)line.data, line.length, 0, NULL);
        count_entry(builder, path, number, add_object(reading, object), tally);
        json_decref(object);
    }
}

static bool read_array(struct rule_builder *builder, const char *path,
                       const struct reading *reading, struct slice text, struct entry_counts *tally)
{
    json_error_t problem = {0};
    json_t *root = json_loadb((const char *)text.data, text.length, 0, &problem);
    if (!root)
        return error_set(builder->error, "%s is not JSON, from line %d on", path, problem.line);
    json_t *array = follow(root, reading->layout->array_key);
    bool found = json_is_array(array);
    for (uint32_t i = 0; i < json_array_size(array); i++)
        count_entry(builder, path, i + 1, add_object(reading, json_array_get(array, i)), tally);
    json_decref(root);
    return found || error_set(builder->error, "%s has no array where array_key points", path);
}

bool list_read_json(struct rule_builder *builder, const char *path,
                    const struct json_layout *layout, json_adder *add, void *list)
{
    const struct reading reading = {layout, add, list};
    struct text text = {0};
    struct entry_counts tally = {0};
    bool read = builder_read_file(builder, path, LIST_MAX_BYTES, &text);
    if (read && layout->by_lines)
        read_lines(builder, path, &reading, text_slice(&text), &tally);
    else if (read)
        read = read_array(builder, path, &reading, text_slice(&text), &tally);
    text_free(&text);
    return read && (tally.good || !tally.bad ||
                    error_set(builder->error,
                              "no entry of %s has a value of the set's type at value_key", path));
}

/* Lists that are read from files when rules load. */
#pragma once

#include "options.h"

enum { LIST_MAX_BYTES = 1 << 30 };

/* `name` in a folder, unless it is absolute. It lives in the builder's arena. */
const char *list_path(struct rule_builder *builder, struct slice folder, struct slice name);
/* A list that a rule names: beside the rule's file, or else in `default-rule-path`. */
const char *list_find(struct rule_builder *builder, struct slice name);

/* Returns NULL, or what it expected: a rule may name any file, so messages never quote one. */
typedef const char *list_adder(void *list, struct slice line);

enum list_need { LIST_ANY_LINES, LIST_ONE_GOOD_LINE /* if it has lines: else its type is wrong */ };

/* Gives `add` each line, trimmed and without its comment, that has a field. Bad ones are skipped.
 */
bool list_read(struct rule_builder *builder, const char *path, enum list_need need, list_adder *add,
               void *list);
/* Takes what comes before a comma, semicolon or tab, and drops spaces and quotes around it. */
struct slice list_field(struct slice *line);
/* A whole number, also as 90.0, which is how tables of numbers are often saved. */
bool list_number(struct slice field, uint64_t most, uint64_t *number);
/* Exactly `length` bytes. */
bool list_decode_hex(struct slice digits, size_t length, uint8_t *bytes);

/* Where a set's members are in a file of JSON. A key is a path, with dots between its steps. */
struct json_layout {
    struct slice array_key, value_key;
    bool by_lines, remove_key;
};

/* Takes a member, and the object around it as text. Returns what list_adder does. */
typedef const char *json_adder(void *list, struct slice value, struct slice object);
bool list_read_json(struct rule_builder *builder, const char *path,
                    const struct json_layout *layout, json_adder *add, void *list);

bool dataset_parse(struct rule_builder *builder, struct slice value);
bool dataset_finish(struct rule_builder *builder);
void dataset_complete(struct rule_builder *builder, struct ruleset *ruleset);
bool datarep_parse(struct rule_builder *builder, struct slice value);
bool geoip_parse(struct rule_builder *builder, struct slice value);
bool iprep_parse(struct rule_builder *builder, struct slice value);

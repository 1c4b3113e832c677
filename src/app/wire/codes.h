/* Numbers that have names, in logs and in rules. */
#pragma once

#include "sounder/keyword.h"
#include "sounder/proto.h"

/* `names` is indexed by the number less `first`, and has NULL where there is none. */
struct code_names {
    const char *const *names;
    size_t count;
    int64_t first;
};

#define CODE_NAMES(array) ((struct code_names){array, COUNT_OF(array), 0})
#define NO_CODE_NAMES ((struct code_names){0})

/* NULL if it has none. */
static inline const char *code_name(struct code_names table, int64_t code)
{
    uint64_t index = (uint64_t)code - (uint64_t)table.first;
    return index < table.count ? table.names[index] : NULL;
}

/* The number of a name, in any case. */
bool code_find(struct code_names table, struct slice name, int64_t *code);

/* Writes the name, or else KIND(NUMBER). */
void json_code(struct text *json, const char *key, struct code_names table, int64_t code,
               const char *kind);
/* Writes bytes in hexadecimal, as a string. */
void json_hex_string(struct text *json, const char *key, struct slice bytes);
/* Writes four bytes as a dotted address, and nothing for any other length. */
void json_ipv4(struct text *json, const char *key, struct slice bytes);

/* A keyword's value that is a comparison, or one of `table` with an optional `!`. */
bool value_code(struct rule_builder *builder, struct slice value, struct code_names table,
                uint64_t most, struct comparison *comparison);
/* A keyword that tests a buffer of message_add_number against such a value. */
bool builder_add_code(struct rule_builder *builder, enum buffer buffer, struct slice value,
                      struct code_names table, uint64_t most);

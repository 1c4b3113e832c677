/* Numbers that have names, in logs and in rules. */
#pragma once

#include "sounder/keyword.h"
#include "sounder/proto.h"
#include "sounder/verify.h"

/* For numbers that lie close together. `names` is indexed by the number less `first`, and has NULL
 * where there is none. */
struct code_names {
    const char *const *names;
    size_t count;
    int64_t first;
};

#define CODE_NAMES(array) ((struct code_names){array, COUNT_OF(array), 0})

/* NULL if it has none. */
static inline const char *code_name(struct code_names table, int64_t code)
{
    uint64_t index = (uint64_t)code - (uint64_t)table.first;
    return index < table.count ? table.names[index] : NULL;
}

/* The number of a name, in any case. */
bool code_find(struct code_names table, struct slice name, int64_t *code);

/* For scattered numbers. A list of these ends with {0}. */
struct named_number {
    const char *name;
    uint32_t number;
};

/* NULL if the number has no name. */
const char *number_name(const struct named_number *names, uint64_t number);
/* In any case. NULL if there is none, or `names` is NULL. */
const struct named_number *number_named(const struct named_number *names, struct slice name);
/* Writes the number's name, or else `unknown-` and the number. */
void json_named_number(struct text *json, const char *key, const struct named_number *names,
                       uint64_t number);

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
/* The same with `names`, which may be NULL. */
bool value_named_number(struct rule_builder *builder, struct slice value,
                        const struct named_number *names, uint64_t most,
                        struct comparison *comparison);

/* Keywords that test a buffer which message_add_number has filled. */

/* The check that they add. `data` is a comparison. */
bool number_holds(const void *data, struct slice number);
bool builder_add_code(struct rule_builder *builder, enum buffer buffer, struct slice value,
                      struct code_names table, uint64_t most);
bool keyword_add_comparison(struct rule_builder *builder, enum buffer buffer,
                            struct comparison comparison);
bool keyword_number(struct rule_builder *builder, struct slice value, enum buffer buffer,
                    uint64_t most, const struct named_number *names);
/* Names of bits, apart by commas. Those after a `!` must be clear. Or else a comparison. */
bool keyword_flags(struct rule_builder *builder, struct slice value, enum buffer buffer,
                   uint64_t most, const struct named_number *names);

#define NUMBER_PARSER(function, buffer, most, names)                                               \
    static bool function(struct rule_builder *builder, struct slice value)                         \
    {                                                                                              \
        return keyword_number(builder, value, buffer, most, names);                                \
    }

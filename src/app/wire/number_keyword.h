/* Keywords that test a buffer which message_add_number has filled. */
#pragma once

#include "sounder/verify.h"

/* A list of these ends with {0}. */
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

bool keyword_add_comparison(struct rule_builder *builder, enum buffer buffer,
                            struct comparison comparison);
/* A comparison, or one of `names` (which may be NULL) in any case, or `!` and one of them. */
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

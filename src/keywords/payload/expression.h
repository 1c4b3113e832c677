/*
 * Regular expressions, on PCRE2. One is checked when its rule loads, and turned into machine code
 * when a thread first needs it: most are never run, and compiling all would slow start-up.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/keyword.h"
#include "sounder/verify.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct expression;

enum { EXPRESSION_MAX_GROUPS = 16 }; /* that a search reports */

/* Shared by the rules of a set, and freed with it. NULL after an error. `options` are PCRE2's. */
struct expression *expression_compile(struct rule_builder *builder, struct slice pattern,
                                      uint32_t options);
uint32_t expression_group_count(const struct expression *expression);
/* False past the last of the groups that have a name. */
bool expression_named_group(const struct expression *expression, uint32_t index, uint32_t *group,
                            struct slice *name);
uint32_t expression_least_length(const struct expression *expression);

/* One thread's. */
struct expression_memory;

struct expression_memory *expression_memory_new(struct counters *counters);
void expression_memory_watch(struct expression_memory *memory, struct verify_watcher *watcher);
void expression_memory_free(struct expression_memory *memory);

struct expression_search {
    struct slice subject;
    size_t start;
    bool continued; /* the subject is not the start of its buffer */
    bool patient;   /* the higher match limit applies */
    /* After a match: its start and end, then those of the first groups. */
    const size_t *found;
};

enum expression_result { EXPRESSION_FOUND, EXPRESSION_ABSENT, EXPRESSION_GAVE_UP };

enum expression_result expression_find(struct expression *expression,
                                       struct expression_memory *memory,
                                       struct expression_search *search);

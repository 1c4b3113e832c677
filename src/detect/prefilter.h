/*
 * A prefilter holds the fast patterns of a group of rules, each kind in the structure that finds it
 * fastest. Only floating literals need a scan, so that table stays small.
 */
#pragma once

#include "anchor_key.h"
#include "fast_pattern.h"

/* Numbers of rules, in the order in which they take effect. */
struct rule_list {
    const uint32_t *rules;
    size_t count;
};

typedef ARRAY_OF(uint32_t) rule_array;

/* Literals at known offsets, in a hash table. */
struct anchors {
    const struct anchor_place *places; /* to probe, by offset */
    size_t count;
    const uint32_t *filter; /* 32 bits for each bucket */
    const uint32_t *runs;   /* where each bucket's entries begin */
    const struct anchor *entries;
    unsigned shift;
};

void anchors_build(struct anchors *anchors, struct arena *arena,
                   const struct fast_pattern *fast_patterns, struct rule_list list);
/* `origin` bytes came before `data`. */
void anchors_find(const struct anchors *anchors, struct slice data, size_t origin,
                  rule_array *found);

/* Literals that end a buffer, such as domain names: a rolling hash from the end finds them. */
struct suffixes {
    const struct suffix *entries;
    const uint32_t *runs;
    const uint64_t *filter;
    uint64_t lengths; /* a bit for each */
    unsigned shift;
};

void suffixes_build(struct suffixes *suffixes, struct arena *arena,
                    const struct fast_pattern *fast_patterns, struct rule_list list);
void suffixes_find(const struct suffixes *suffixes, struct slice data, rule_array *found);

struct prefilter {
    struct rule_list always;
    struct anchors anchors;
    struct suffixes suffixes;
    const struct literal_table *floating; /* or NULL */
    const uint32_t *runs; /* by literal: where its rules begin in `floating_rules` */
    const uint32_t *floating_rules;
};

/* Builds each distinct prefilter, and each distinct table of literals, once. Start it zeroed. */
struct prefilter_builder {
    struct arena *arena;
    const struct fast_pattern *fast_patterns; /* by rule */
    bool frugal; /* tables are slow to compile, so make fewer and wider groups */
    struct names rule_lists, literal_lists;
    ARRAY_OF(const struct prefilter *) prefilters;
    ARRAY_OF(struct literal_table *) tables; /* still to be compiled; the caller frees the array */
};

/* NULL for an empty list. */
const struct prefilter *prefilter_for(struct prefilter_builder *builder, struct rule_list list);
void prefilter_builder_finish(struct prefilter_builder *builder);

struct rule_list rule_list_keep(struct arena *arena, const rule_array *array);

/* Rules that name few addresses, by the first bits of those. */
struct address_index {
    uint64_t occupied[(1 << 16) / 64];
    const uint32_t *runs, *rules;
};

/* Puts in `rest` the rules that name too many. */
void address_index_build(struct address_index *index, struct arena *arena,
                         struct rule *const rules[], struct rule_list list, rule_array *rest);
void address_index_find(const struct address_index *index, const struct flow_key *key,
                        rule_array *found);

/* Making automata, and walking them on the processor. walk.h describes their form. */
#pragma once

#include "sounder/match.h"
#include "walk.h"

/* An automaton that is being made. */
struct automaton_draft {
    struct automaton *automaton; /* for free() */
    uint32_t *rows;
    struct automaton_node *nodes; /* with one more at the end */
    struct automaton_output *outputs;
};

/* All that the counts do not decide is zero. */
struct automaton_draft automaton_draft_new(uint32_t states, uint32_t rows, uint32_t classes,
                                           uint32_t outputs);

/* These have the form that struct matcher asks for. */
void *aho_corasick_compile(const struct literal *literals, size_t count, struct error *error);
void *automaton_scratch_new(struct literal_table *const tables[], size_t count);
void automaton_scratch_free(void *scratch);
void automaton_scan(void *scratch, const struct scan *scans, size_t count, hit_list *hits);

void *automaton_scratch_for(size_t most_outputs);
/* Its hits get `number` as their scan. */
void automaton_scan_one(void *memory, const struct scan *scan, uint32_t number, hit_list *hits);

typedef ARRAY_OF(uint32_t) word_list;

/* Appends zeroed room for `size` bytes, aligned for any field. Gives its first word. */
size_t word_list_extend(word_list *words, size_t size);
/*
 * Appends each table's automaton: a filter's own, or one made of the literals. Gives the first word
 * of each, for free(), or NULL if one cannot be made.
 */
uint32_t *automata_append(word_list *words, struct literal_table *const tables[], size_t count,
                          unsigned threads);

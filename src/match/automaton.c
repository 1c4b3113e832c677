#include "automaton.h"

#include <stdlib.h>

#define WORDS_OF(type) ((uint32_t)(sizeof(type) / sizeof(uint32_t)))

struct automaton_draft automaton_draft_new(uint32_t states, uint32_t rows, uint32_t classes,
                                           uint32_t outputs)
{
    struct automaton header = {.rows_at = WORDS_OF(struct automaton),
                               .class_count = classes,
                               .row_count = rows,
                               .output_count = outputs};
    header.nodes_at = header.rows_at + rows * classes;
    header.outputs_at = header.nodes_at + (states + 1) * WORDS_OF(struct automaton_node);
    header.size = header.outputs_at + outputs * WORDS_OF(struct automaton_output);
    uint32_t *words = must_allocate(header.size, sizeof *words);
    memcpy(words, &header, sizeof header);
    return (struct automaton_draft){(struct automaton *)words, words + header.rows_at,
                                    (struct automaton_node *)(words + header.nodes_at),
                                    (struct automaton_output *)(words + header.outputs_at)};
}

struct scratch {
    uint64_t scans;
    uint64_t last_seen[]; /* by output: the scan that reported it last */
};

void *automaton_scratch_for(size_t most_outputs)
{
    return must_allocate(1, sizeof(struct scratch) + most_outputs * sizeof(uint64_t));
}

void *automaton_scratch_new(struct literal_table *const tables[], size_t count)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        const struct automaton *automaton = tables[i]->compiled;
        most = MAX_OF(most, automaton->output_count);
    }
    return automaton_scratch_for(most);
}

void automaton_scratch_free(void *scratch)
{
    free(scratch);
}

void automaton_scan_one(void *memory, const struct scan *scan, uint32_t number, hit_list *hits)
{
    struct scratch *scratch = memory;
    const struct automaton *automaton = scan->table->compiled;
    const struct slice data = scan->data;
    const uint64_t stamp = ++scratch->scans;
    struct walk walk = walk_start(automaton);
    uint32_t unseen = automaton->output_count;
    for (size_t at = 0; at < data.length; at++) {
        for (uint32_t link = walk_step(&walk, data.data[at]); UNLIKELY(link);
             link = walk.outputs[link - 1].next) {
            if (scratch->last_seen[link - 1] == stamp || !walk_has_case_of(&walk, link - 1))
                continue;
            scratch->last_seen[link - 1] = stamp;
            *ARRAY_PUSH(hits) = (struct hit){number, link - 1};
            if (!--unseen)
                return;
        }
    }
}

void automaton_scan(void *scratch, const struct scan *scans, size_t count, hit_list *hits)
{
    for (uint32_t i = 0; i < count; i++)
        automaton_scan_one(scratch, &scans[i], i, hits);
}

size_t word_list_extend(word_list *words, size_t size)
{
    size_t first = words->count;
    words->count += (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * WORDS_OF(uint64_t);
    while (!words->items || words->capacity < words->count)
        words->items = array_grow(words->items, &words->capacity, sizeof *words->items);
    memset(words->items + first, 0, (words->count - first) * sizeof *words->items);
    return first;
}

extern const struct matcher matcher_aho_corasick;

uint32_t *automata_append(word_list *words, struct literal_table *const tables[], size_t count,
                          unsigned threads)
{
    struct literal_table *copies = must_allocate(count, sizeof *copies);
    ARRAY_OF(struct literal_table *) lacking = {0};
    for (size_t i = 0; i < count; i++) {
        copies[i] = (struct literal_table){tables[i]->literals, tables[i]->count, NULL};
        if (copies[i].literals)
            *ARRAY_PUSH(&lacking) = &copies[i];
    }
    const struct compile_options options = {.matcher = &matcher_aho_corasick, .threads = threads};
    bool made = literal_tables_compile(&options, lacking.items, lacking.count, &(struct error){0});
    uint32_t *first_words = made ? must_allocate(count, sizeof *first_words) : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct automaton *automaton =
            copies[i].literals ? copies[i].compiled : tables[i]->compiled;
        if (made) {
            size_t size = automaton->size * sizeof(uint32_t), first = word_list_extend(words, size);
            memcpy(words->items + first, automaton, size);
            first_words[i] = (uint32_t)first;
        }
        free(copies[i].compiled);
    }
    free(lacking.items);
    free(copies);
    return first_words;
}

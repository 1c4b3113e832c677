/* The default matcher: the sieve, and an automaton for a table that the sieve refuses. */
#include <stdlib.h>

#include "../automaton.h"
#include "sieve.h"

/* A compiled table is a sieve, or this, whose `sieve` has no kernel. */
struct fallback {
    struct sieve sieve;
    struct literal_table table;
};

static bool is_sieved(const struct sieve *compiled)
{
    return compiled->kernel != NULL;
}

static void free_compiled(void *compiled)
{
    if (is_sieved(compiled)) {
        sieve_free(compiled);
        return;
    }
    free(((struct fallback *)compiled)->table.compiled);
    free(compiled);
}

static void *compile(const struct literal *literals, size_t count, struct error *error)
{
    struct sieve *sieve = sieve_build(literals, count);
    if (sieve)
        return sieve;
    void *automaton = aho_corasick_compile(literals, count, error);
    if (!automaton)
        return NULL;
    struct fallback *fallback = must_allocate(1, sizeof *fallback);
    fallback->table = (struct literal_table){literals, count, automaton};
    return fallback;
}

struct scratch {
    struct sieve_scratch sieve;
    void *automaton;
};

static void *new_scratch(struct literal_table *const tables[], size_t count)
{
    size_t most_sieved = 0, most_walked = 0;
    for (size_t i = 0; i < count; i++) {
        size_t *most = is_sieved(tables[i]->compiled) ? &most_sieved : &most_walked;
        *most = MAX_OF(*most, tables[i]->count);
    }
    struct scratch *scratch = must_allocate(1, sizeof *scratch);
    *scratch = (struct scratch){sieve_scratch_new(most_sieved), automaton_scratch_for(most_walked)};
    return scratch;
}

static void free_scratch(void *memory)
{
    struct scratch *scratch = memory;
    sieve_scratch_free(&scratch->sieve);
    automaton_scratch_free(scratch->automaton);
    free(scratch);
}

static void scan(void *memory, const struct scan *scans, size_t count, hit_list *hits)
{
    struct scratch *scratch = memory;
    for (uint32_t i = 0; i < count; i++) {
        const void *compiled = scans[i].table->compiled;
        if (LIKELY(is_sieved(compiled)))
            sieve_scan(compiled, &scratch->sieve, scans[i].data, i, hits);
        else
            automaton_scan_one(scratch->automaton,
                               &(struct scan){.table = &((const struct fallback *)compiled)->table,
                                              .data = scans[i].data},
                               i, hits);
    }
}

const struct matcher matcher_auto = {
    .name = "auto",
    .help = "Sounder's sieve, in the best vector instructions that the processor has",
    .compiles_quickly = true,
    .compile = compile,
    .free_compiled = free_compiled,
    .new_scratch = new_scratch,
    .free_scratch = free_scratch,
    .scan = scan,
};

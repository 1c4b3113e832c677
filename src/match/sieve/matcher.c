/* The default matcher: the sieve, and an automaton for a table that the sieve refuses. */
#include <stdlib.h>

#include "../automaton.h"
#include "sieve.h"

struct compiled {
    struct sieve *sieve;
    struct literal_table fallback; /* without a sieve */
};

static void free_compiled(void *memory)
{
    struct compiled *compiled = memory;
    sieve_free(compiled->sieve);
    free(compiled->fallback.compiled);
    free(compiled);
}

static void *compile(const struct literal *literals, size_t count, struct error *error)
{
    struct compiled *compiled = must_allocate(1, sizeof *compiled);
    compiled->sieve = sieve_build(literals, count);
    if (compiled->sieve)
        return compiled;
    compiled->fallback =
        (struct literal_table){literals, count, aho_corasick_compile(literals, count, error)};
    if (compiled->fallback.compiled)
        return compiled;
    free_compiled(compiled);
    return NULL;
}

struct scratch {
    struct sieve_scratch sieve;
    void *automaton;
};

static void *new_scratch(struct literal_table *const tables[], size_t count)
{
    size_t most_sieved = 0, most_walked = 0;
    for (size_t i = 0; i < count; i++) {
        const struct compiled *compiled = tables[i]->compiled;
        size_t *most = compiled->sieve ? &most_sieved : &most_walked;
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
        const struct compiled *compiled = scans[i].table->compiled;
        if (LIKELY(compiled->sieve))
            sieve_scan(compiled->sieve, &scratch->sieve, scans[i].data, i, hits);
        else
            automaton_scan_one(scratch->automaton,
                               &(struct scan){.table = &compiled->fallback, .data = scans[i].data},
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

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cache.h"

enum { SMALLEST_CACHED = 8 }; /* literals; fewer compile about as fast as a file opens */

struct compiling {
    const struct compile_options *options;
    struct literal_table **tables;
    size_t count;
    _Atomic size_t next;
    atomic_bool failed, saved;
    struct error *error; /* written by the thread that sets `failed` */
};

static void compile_table(struct compiling *work, struct literal_table *table)
{
    const struct compile_options *options = work->options;
    bool cached =
        options->cache_folder && options->matcher->save && table->count >= SMALLEST_CACHED;
    table->compiled = cached ? cache_load(options, table) : NULL;
    if (table->compiled)
        return;
    struct error error;
    table->compiled = options->matcher->compile(table->literals, table->count, &error);
    if (!table->compiled) {
        if (!atomic_exchange(&work->failed, true))
            *work->error = error;
    } else if (cached) {
        cache_save(options, table);
        work->saved = true;
    }
}

static void *compile_some(void *argument)
{
    struct compiling *work = argument;
    for (size_t at = work->next++; at < work->count && !work->failed; at = work->next++)
        compile_table(work, work->tables[at]);
    return NULL;
}

static int largest_first(const void *a, const void *b)
{
    const struct literal_table *const *x = a, *const *y = b;
    return ((*x)->count < (*y)->count) - ((*x)->count > (*y)->count);
}

void literal_table_release(const struct matcher *matcher, struct literal_table *table)
{
    if (table->compiled)
        matcher->free_compiled(table->compiled);
}

bool literal_tables_compile(const struct compile_options *options,
                            struct literal_table *const tables[], size_t count, struct error *error)
{
    struct compiling work = {.options = options, .count = count, .error = error};
    work.tables = must_allocate(count, sizeof(struct literal_table *));
    for (size_t i = 0; i < count; i++)
        work.tables[i] = tables[i];
    qsort(work.tables, count, sizeof(struct literal_table *), largest_first);

    pthread_t *helpers = must_allocate(options->threads, sizeof *helpers);
    size_t started = 0;
    while (started + 1 < MIN_OF(options->threads, count) &&
           pthread_create(&helpers[started], NULL, compile_some, &work) == 0)
        started++;
    compile_some(&work);
    while (started)
        pthread_join(helpers[--started], NULL);

    if (work.saved)
        cache_prune(options->cache_folder);
    free(helpers);
    free(work.tables);
    return !work.failed;
}

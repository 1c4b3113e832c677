#include <hs.h>
#include <stdlib.h>

#include "sounder/match.h"

/* Literals go in as patterns: the interface for literals takes one that begins with NUL to be
 * empty, in Vectorscan and in Hyperscan 5.4.2. */
static const char *escaped(const struct literal *literal, char *pattern)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < literal->length; i++) {
        char escape[] = {'\\', 'x', digits[literal->bytes[i] >> 4], digits[literal->bytes[i] & 15]};
        memcpy(pattern + i * sizeof escape, escape, sizeof escape);
    }
    return pattern;
}

static void *compile(const struct literal *literals, size_t count, struct error *error)
{
    const char **texts = must_allocate(count, sizeof *texts);
    unsigned *flags = must_allocate(count, sizeof *flags), *ids = must_allocate(count, sizeof *ids);
    char(*patterns)[4 * LITERAL_MAX_LENGTH + 1] = must_allocate(count, sizeof *patterns);
    for (unsigned i = 0; i < count; i++) {
        texts[i] = escaped(&literals[i], patterns[i]);
        flags[i] = HS_FLAG_SINGLEMATCH | (literals[i].nocase ? HS_FLAG_CASELESS : 0);
        ids[i] = i;
    }
    hs_database_t *database = NULL;
    hs_compile_error_t *problem = NULL;
    if (hs_valid_platform() != HS_SUCCESS)
        error_set(error, "Hyperscan does not run on this processor");
    else
        hs_compile_multi(texts, flags, ids, (unsigned)count, HS_MODE_BLOCK, NULL, &database,
                         &problem);
    if (problem)
        error_set(error, "Hyperscan cannot compile the rules' literals: %s", problem->message);
    hs_free_compile_error(problem);
    free(patterns);
    free(ids);
    free(flags);
    free(texts);
    return database;
}

static void free_compiled(void *compiled)
{
    hs_free_database(compiled);
}

static void identity(struct text *text)
{
    hs_platform_info_t platform = {0};
    hs_populate_platform(&platform);
    text_format(text, "%s %u %llu", hs_version(), platform.tune, platform.cpu_features);
}

static bool save(const void *compiled, struct text *saved)
{
    char *bytes = NULL;
    size_t length = 0;
    if (hs_serialize_database(compiled, &bytes, &length) != HS_SUCCESS)
        return false;
    text_add(saved, slice_of(bytes, length));
    free(bytes);
    return true;
}

static void *load(struct slice saved)
{
    hs_database_t *database = NULL;
    hs_error_t status = hs_deserialize_database((const char *)saved.data, saved.length, &database);
    return status == HS_SUCCESS ? database : NULL;
}

static void *new_scratch(struct literal_table *const tables[], size_t count)
{
    hs_scratch_t *scratch = NULL;
    for (size_t i = 0; i < count; i++) {
        hs_error_t status = hs_alloc_scratch(tables[i]->compiled, &scratch);
        if (status == HS_NOMEM)
            out_of_memory();
        INVARIANT(status == HS_SUCCESS);
    }
    return scratch;
}

static void free_scratch(void *scratch)
{
    hs_free_scratch(scratch);
}

struct scanning {
    hit_list *hits;
    uint32_t scan;
};

static int on_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                    void *context)
{
    (void)from, (void)to, (void)flags;
    struct scanning *scanning = context;
    *ARRAY_PUSH(scanning->hits) = (struct hit){scanning->scan, id};
    return 0;
}

static void scan(void *scratch, const struct scan *scans, size_t count, hit_list *hits)
{
    for (struct scanning at = {hits, 0}; at.scan < count; at.scan++) {
        const struct scan *one = &scans[at.scan];
        hs_error_t status = hs_scan(one->table->compiled, (const char *)one->data.data,
                                    (unsigned)one->data.length, 0, scratch, on_match, &at);
        INVARIANT(status == HS_SUCCESS);
    }
}

const struct matcher matcher_hyperscan = {
    .name = "hyperscan",
    .help = "Hyperscan, or Vectorscan in its place",
    .compile = compile,
    .free_compiled = free_compiled,
    .identity = identity,
    .save = save,
    .load = load,
    .new_scratch = new_scratch,
    .free_scratch = free_scratch,
    .scan = scan,
};

/*
 * Literal matchers: which of a table's literals occur in a buffer. They work on batches, so that
 * one may run on another device. All give the same hits, in any order.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

enum { LITERAL_MAX_LENGTH = 32 };

struct literal {
    uint8_t length;
    bool nocase;
    uint8_t bytes[LITERAL_MAX_LENGTH]; /* zero after `length`; lower case if nocase */
};

struct literal_table {
    const struct literal *literals; /* all different */
    size_t count;
    void *compiled;
};

struct scan {
    const struct literal_table *table;
    struct slice data;
};

/* A literal is reported once for each scan in which it occurs. */
struct hit {
    uint32_t scan, literal;
};

typedef ARRAY_OF(struct hit) hit_list;

struct matcher {
    const char *name, *help;
    bool compiles_quickly; /* so it is worth giving it many narrow tables */
    /* If not NULL, the engine scans large buffers on its devices: see device.h. */
    const struct driver_type *driver;
    /* Any thread. NULL on failure. The literals outlive the result. */
    void *(*compile)(const struct literal *literals, size_t count, struct error *error);
    void (*free_compiled)(void *compiled);
    /* For the cache; all three may be NULL. `identity` names the library's build and the CPU. */
    void (*identity)(struct text *identity);
    bool (*save)(const void *compiled, struct text *saved);
    void *(*load)(struct slice saved);
    /* One thread's working memory for these tables. */
    void *(*new_scratch)(struct literal_table *const tables[], size_t count);
    void (*free_scratch)(void *scratch);
    void (*scan)(void *scratch, const struct scan *scans, size_t count, hit_list *hits);
};

/* The default first, ended by NULL. */
extern const struct matcher *const matcher_table[];

struct compile_options {
    const struct matcher *matcher;
    const char *cache_folder; /* or NULL. Nothing about it is ever an error */
    unsigned threads;
};

void literal_table_release(const struct matcher *matcher, struct literal_table *table);
/* Fills in `compiled`, in parallel. After a failure some are NULL. */
bool literal_tables_compile(const struct compile_options *options,
                            struct literal_table *const tables[], size_t count,
                            struct error *error);

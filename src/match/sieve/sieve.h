/*
 * The sieve is Sounder's own literal matcher. Cheap filters discard nearly all positions of a
 * buffer, and the few that survive are looked up in a hash table and compared in full. A table
 * builds in microseconds. Each level of vector instructions has a kernel: see vbmi.h for the
 * widest, and split.h for all others.
 */
#pragma once

#include "sounder/match.h"
#include "sounder/simd.h"

/* One thread's working memory. */
struct sieve_scratch {
    uint32_t *stamps; /* by literal: the scan that reported it last */
    size_t count;
    uint32_t stamp;
    struct split_chunk *chunk;
};

struct sieve_scanning {
    struct sieve_scratch *scratch;
    struct slice data;
    uint32_t scan;
    hit_list *hits;
};

struct sieve_kernel {
    enum simd_level level;
    /* NULL if the table would be slow. The literals outlive the result. */
    struct sieve *(*build)(const struct literal *literals, size_t count);
    void (*free)(struct sieve *sieve);
    /* Finds the literals of two bytes or more. */
    void (*scan)(const struct sieve *sieve, const struct sieve_scanning *scanning);
};

/* Each kernel's table begins with this. */
struct sieve {
    const struct sieve_kernel *kernel;
    const struct literal *literals;
    ARRAY_OF(uint32_t) single_bytes; /* the numbers of the literals of one byte */
};

/* Those of this architecture, the best first, ended by NULL. */
extern const struct sieve_kernel *const sieve_kernels[];

/* NULL if the table does not suit the kernel. */
struct sieve *sieve_build_for(const struct sieve_kernel *kernel, const struct literal *literals,
                              size_t count);
/* For the best kernel that the level allows and the table suits. NULL if there is none. */
struct sieve *sieve_build(const struct literal *literals, size_t count);
void sieve_free(struct sieve *sieve);

/* For tables of up to `count` literals. */
struct sieve_scratch sieve_scratch_new(size_t count);
void sieve_scratch_free(struct sieve_scratch *scratch);

void sieve_scan(const struct sieve *sieve, struct sieve_scratch *scratch, struct slice data,
                uint32_t scan, hit_list *hits);

static inline bool sieve_has_reported(const struct sieve_scanning *scanning, uint32_t literal)
{
    return scanning->scratch->stamps[literal] == scanning->scratch->stamp;
}

static inline void sieve_report(const struct sieve_scanning *scanning, uint32_t literal)
{
    scanning->scratch->stamps[literal] = scanning->scratch->stamp;
    *ARRAY_PUSH(scanning->hits) = (struct hit){scanning->scan, literal};
}

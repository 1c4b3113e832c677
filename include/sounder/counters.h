/*
 * Every count that Sounder keeps: the summary, the metrics, the docs and the anomaly keywords all
 * read this one table. A row is COUNTER(ID, "name", KIND, "help"). Names follow Suricata's where it
 * has the same count or event.
 */
#pragma once

#include <stdatomic.h>

#include "sounder/slice.h"

enum counter_kind {
    COUNTS_WORK,    /* ordinary activity */
    COUNTS_ANOMALY, /* malformed or ambiguous traffic, which was still inspected */
    COUNTS_SKIPPED, /* not inspected, as the settings ask */
    COUNTS_LOSS,    /* not inspected or not written, because of a limit or a failure */
    COUNTS_MEMCAP,  /* a loss at a memory cap, after which runs may differ */
};

enum counter {
    COUNTER_NONE,
#define COUNTER(id, name, kind, help) COUNTER_##id,
#include "sounder/counters/all.def"
#undef COUNTER
    COUNTER_SHARED_END,
    COUNTER_LIMIT = 2048
};

/* From here on, the build numbers the rows of src/app/NAME/counters.def. */
enum { COUNTERS_SHARED = 640 };
_Static_assert((int)COUNTER_SHARED_END <= COUNTERS_SHARED, "the protocols' counters come next");

struct counter_info {
    const char *name, *help;
    enum counter_kind kind;
};

/* It has unused rows, so walk it with counter_next. */
extern const struct counter_info counter_table[COUNTER_LIMIT];
/* The first comes after COUNTER_NONE, and COUNTER_NONE after the last. */
enum counter counter_next(enum counter counter);

/* What is counted for each application protocol. Only `stats` events show these. */
enum tally {
    TALLY_TCP_FLOWS, /* each of these has its twin for UDP next */
    TALLY_UDP_FLOWS,
    TALLY_TCP_TRANSACTIONS,
    TALLY_UDP_TRANSACTIONS,
    TALLY_TCP_MEMCAPS,
    TALLY_UDP_MEMCAPS,
    TALLY_TCP_ANOMALIES,
    TALLY_UDP_ANOMALIES,
    TALLY_GAPS,
    TALLY_KINDS
};
enum { TALLIED_APPS = 64, TALLY_COUNT = TALLY_KINDS * TALLIED_APPS };

/* A counter with no row in the table. */
static inline enum counter counter_of_tally(enum tally tally, unsigned app)
{
    return (enum counter)(COUNTER_LIMIT + app * TALLY_KINDS + tally);
}

/* One thread at a time writes a set; any thread may read it. */
struct counters {
    _Atomic uint64_t values[COUNTER_LIMIT + TALLY_COUNT];
};

static inline uint64_t counter_value(const struct counters *counters, enum counter counter)
{
    return atomic_load_explicit(&counters->values[counter], memory_order_relaxed);
}

static inline void counter_add(struct counters *counters, enum counter counter, uint64_t amount)
{
    atomic_store_explicit(&counters->values[counter], counter_value(counters, counter) + amount,
                          memory_order_relaxed);
}

static inline void counter_bump(struct counters *counters, enum counter counter)
{
    counter_add(counters, counter, 1);
}

void counters_add_all(struct counters *total, const struct counters *part);
/* COUNTER_NONE if there is no such name. */
enum counter counter_find(struct slice name);

/* A study in words and tables, once, for the terminal and the page alike. */
#pragma once

#include "measure.h"
#include "sounder/figure.h"

enum { MOST_COLUMNS = 12 + KNOBS, CELL_ROOM = 48 };

/* It holds only trusted text. */
struct row {
    char cells[MOST_COLUMNS][CELL_ROOM];
    unsigned count;
    bool begins_group, best;
};

struct table {
    ARRAY_OF(struct row) rows; /* the first holds the headings; none if there is nothing to show */
    unsigned words;            /* bits of the columns that hold words rather than figures */
    struct text note;
};

struct phase_info {
    const char *name, *help;
};

extern const struct phase_info phase_table[PHASES];

/* tables.c */
struct table table_of_measurements(const struct study *study);
struct table table_of_predictions(const struct study *study);
struct table table_of_matchers(const struct study *study);
struct table table_of_memory(const struct study *study);
void table_free(struct table *table);
const char *bottleneck_name(enum bottleneck bottleneck);

/* Such as 1,234,567. */
struct figure grouped(double count);

/* sentences.c. None holds untrusted text. */
void say_size(const struct study *study, struct text *out);
void say_flows(const struct study *study, struct text *out);
void say_agreement(const struct study *study, struct text *out);

/* advice.c. No sentence holds untrusted text. */
struct contender {
    const struct scheduler *scheduler;
    struct spread speedup, relative;
};

struct ranking {
    unsigned threads; /* 0 if nothing ran on several */
    bool predicted;
    bool clear;              /* the choice leads by more than the spread */
    struct contender choice; /* the reference scheduler, unless another clearly beats it */
    struct contender rival;  /* the best of the rest; its scheduler is NULL if there is none */
};

enum doubt { DOUBT_BUSY, DOUBT_NOISY, DOUBT_BRIEF, DOUBT_RING, DOUBTS };

struct ranking verdict_of(const struct study *study);
/* Whether this row of a table is the one that the headline recommends. */
bool verdict_recommends(const struct ranking *verdict, const struct scheduler *scheduler,
                        unsigned threads, bool predicted);
void say_recommendation(const struct study *study, struct text *out);
/* Says nothing, and returns false, if the study gives no cause for it. */
bool say_doubt(const struct study *study, enum doubt doubt, struct text *out);

/* chart.c */
void chart_of_speedups(const struct study *study, bool predicted, struct text *html);
/* By the values of a knob that has several, on the highest number of threads. */
void chart_of_sweep(const struct study *study, enum knob knob, bool predicted, struct text *html);
void chart_of_flows(const struct study *study, struct text *html);

/* 0 if there are no predictions. */
static inline unsigned highest_threads(const struct study *study, bool predicted)
{
    struct thread_counts counts = predicted ? study->options->predicted : study->options->measured;
    return counts.count ? counts.items[counts.count - 1] : 0;
}

/* At this multiple of one thread's speed. */
static inline double gigabits_at(const struct study *study, double speedup)
{
    return speedup * (double)study->bytes * 8 / 1e9 / study->measurements.items[0].typical.seconds;
}

static inline double packet_rate_at(const struct study *study, double speedup)
{
    return speedup * (double)study->packets / study->measurements.items[0].typical.seconds;
}

static inline double prediction_error(const struct prediction *prediction)
{
    return prediction->speedup.median / prediction->measured->speedup.median - 1;
}

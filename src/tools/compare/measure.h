/* Timed runs of the engine, and what is made of their figures. */
#pragma once

#include "sounder/compare.h"

/* trial.c */
/* One thread that does everything. */
struct engine_options trial_alone(const struct compare_options *options);
bool trial_run(struct engine_options options, const struct trace *trace, unsigned loops,
               struct sample *sample, struct error *error);
/*
 * Runs independent one-thread engines side by side, and gives the time at their mean speed. The
 * kernel's part is left out, since together they take more fresh pages than one engine's threads.
 */
bool trial_run_crowd(const struct compare_options *options, unsigned crowd, double *seconds,
                     struct error *error);
/* Asks an engine that is made and never started. */
bool trial_ring_size(const struct compare_options *options, unsigned threads, size_t variant,
                     uint32_t *ring_size, struct error *error);

/* spread.c */
enum { FEWEST_FOR_CONFIDENCE = 6 }; /* with fewer values, even their range is not a 95% interval */

/* Sorts the values. There is at least one. */
struct spread spread_of(double *values, size_t count);
/* Of the speeds of `subject` over those of `other`, round by round. */
struct spread spread_of_speeds(const struct sample *subject, const struct sample *other,
                               size_t rounds);
struct sample sample_typical(const struct sample *samples, size_t rounds);

/* machine.c */
/* Fills in the costs of cache lines. They stay 0 without two processors. */
void machine_measure_lines(struct machine *machine, const struct engine_options *options);

/* Seconds so far, summed over the processors that this process may use. */
struct processor_time {
    double all, idle, own;
};

struct processor_time machine_processor_time(void);
/* What other programs and the hypervisor took between the two. 0 if that is too brief to tell. */
double machine_others_share(struct processor_time before, struct processor_time after);

/* study.c */
/* NULL if it was not measured. */
const struct measurement *study_find(const struct study *study, const struct scheduler *scheduler,
                                     unsigned threads, size_t variant);
/* Whether each of its threads had a core. */
bool study_fits(const struct study *study, unsigned threads);
/* The first measurement with a run whose events are not those of the very first run, or NULL. */
const struct measurement *study_dissenter(const struct study *study);

/* sweep.c */
struct knob_info {
    const char *key, *heading, *unit;
};

extern const struct knob_info knob_table[KNOBS];

double knob_value(const struct compare_options *options, enum knob knob, size_t variant);
struct engine_options variant_engine(const struct compare_options *options, size_t variant);
bool models_memory(const struct compare_options *options);
bool assumes_another_machine(const struct compare_options *options, size_t variant);

/* host_memory.c */
struct host_memory host_memory_measure(void);

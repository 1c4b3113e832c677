/*
 * Chooses the alerts that the page lists. Each rule gets an equal share, so a rare rule is listed
 * in full beside a noisy one. A rule's first alert comes before all others, and repeats come last.
 */
#pragma once

#include "lookups.h"
#include "tally.h"

struct pick {
    uint64_t position; /* of its line among all logs */
    uint64_t hash;     /* of its line, to know it again */
    uint64_t flow_id, transaction;
    struct meeting meeting;
    uint32_t rule, size;
    double lot, rank;
};

/* Start it zeroed. */
struct sample {
    ARRAY_OF(struct pick) picks;
    double worst_rank; /* that is still taken, once `is_full` */
    bool is_full;
};

/* Counts the alert in `tally` too. */
void sample_offer(struct sample *sample, struct tally *tally, const struct skimmed *alert,
                  struct slice line, uint64_t position);
/* Leaves the chosen picks, by position. */
void sample_finish(struct sample *sample, const struct tally *tally);
bool pick_is_line(const struct pick *pick, struct slice line);

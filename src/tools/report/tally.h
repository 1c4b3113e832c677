/*
 * Counts alerts by rule, by host, and in cells: one for each rule, pair of hosts, sensor and step
 * of time. The page filters the cells. When there are too many, the steps grow, and the cells of
 * the noisiest rules lose their quietest hosts. No alert leaves the total of its rule, time or
 * host.
 */
#pragma once

#include "sensors.h"
#include "sounder/hash.h"
#include "sounder/text.h"

struct rule_tally {
    uint64_t gid, sid, alerts;
    uint64_t severity;            /* 0 if it has none */
    struct slice title, category; /* from its first alert */
};

struct host_tally {
    uint64_t sent, received; /* an alert from a host to itself counts as sent */
};

/* Start it zeroed. */
struct tally {
    struct names rule_keys, host_names, cell_keys;
    ARRAY_OF(struct rule_tally) rules;
    ARRAY_OF(struct host_tally) hosts;
    ARRAY_OF(uint64_t) cells;
    struct sensors sensors;
    bool cells_lack_sensors; /* since there were too many pairs of a sensor and a rule */
    struct arena strings;
    uint64_t alerts;
    uint64_t first, last, step;          /* seconds */
    uint64_t beyond_rules, beyond_hosts; /* alerts that found those tables full */
};

struct tallied {
    uint32_t rule;
    bool repeats; /* its cell already held an alert */
};

struct tallied tally_add(struct tally *tally, const struct skimmed *alert);
/* Shrinks the cells to what a page can take, and adds members to an open object. */
void tally_write(struct tally *tally, struct text *json);
void tally_free(struct tally *tally);

/* Orders things at random, but the same in every run. From 0 to 1. */
static inline double tally_lot(uint64_t hash)
{
    return (double)(hash >> 11) * 0x1p-53;
}

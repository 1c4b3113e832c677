/*
 * Inspection in steps, so that a device can scan between them. The first trip finds the literals.
 * A second, if one is needed, runs the filters of the rules that are then to be verified. The
 * findings are those that detect_inspect would give.
 */
#pragma once

#include "sounder/detect.h"
#include "sounder/device.h"

/* The driver of the detector's matcher. NULL if that scans on the processor. */
const struct driver_type *detector_driver(const struct detector *detector);

/* A detector's tables and filters, on the devices. Any thread. It may outlive the detector. */
struct device_rules;

struct device_rules *device_rules_new(const struct detector *detector, struct devices *devices,
                                      unsigned threads);
struct device_rules *device_rules_hold(struct device_rules *rules);
void device_rules_release(struct device_rules *rules);
bool device_rules_serve(const struct device_rules *rules, const struct detector *detector);
const struct resident *device_rules_resident(const struct device_rules *rules);

/* Start it zeroed. It can be used again. */
struct search {
    struct scan_request request; /* first, so that a request is its search */
    /* The caller's, which stay as they are until the search is over. */
    const struct detector *detector;
    const struct device_rules *rules;
    const struct digests *digests; /* or NULL */
    const struct job *jobs;
    size_t job_count;
    finding_list *findings;

    ARRAY_OF(struct scan_owner) owners;
    finding_list doubted; /* by scan, while the filters are out */
};

/* Starts the search on a queue that uses these rules. The queue hands the request back. */
void search_begin(struct search *search, struct inspector *inspector,
                  struct device_queue *device_queue);
/* Once the request is back. False if it has gone into the device queue again. */
bool search_continue(struct search *search, struct inspector *inspector,
                     struct device_queue *device_queue);
void search_free(struct search *search);

/*
 * Checks a line's syntax and finds the few members that are counted, without building anything.
 * That is some twenty times faster than parsing it.
 */
#pragma once

#include "sounder/slice.h"

#define NO_TRANSACTION UINT64_MAX

struct skimmed {
    /* Strings are as written, without their quotes. What is absent is empty or 0. */
    struct slice type, timestamp, source, destination, source_port, destination_port;
    struct slice direction, flow_start, sensor;
    struct slice dns; /* the object of a DNS event */
    uint64_t flow_id, parent_id;
    uint64_t transaction; /* or NO_TRANSACTION */
    bool is_file;
    /* The rest is set only for an alert. */
    bool is_alert;
    struct slice rule; /* the `alert` object */
    uint64_t gid, sid;
    uint64_t time; /* seconds since 1970 */
};

/* False unless it is a JSON object with an event_type, and as an alert has a time and a sid. */
bool skim_event(struct slice line, struct skimmed *event);
/* A guess at a number, from any line, that is faster still. `name` has its quotes. 0 for none. */
uint64_t skim_number(struct slice line, struct slice name);
/* A timestamp as microseconds since 1970. */
bool skim_time(struct slice text, uint64_t *time);

typedef void address_visitor(void *context, struct slice address);
/* The A and AAAA answers in a `dns` object of any version and format. Some may come twice. */
void skim_addresses(struct slice dns, address_visitor *visit, void *context);

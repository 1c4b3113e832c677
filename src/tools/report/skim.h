/*
 * Checks a line's syntax and finds the few members that are counted, without building anything.
 * That is some twenty times faster than parsing it.
 */
#pragma once

#include "sounder/slice.h"

struct skimmed {
    /* Strings are as written, without their quotes. What is absent is empty or 0. */
    struct slice type, source, destination;
    uint64_t flow_id;
    /* The rest is set only for an alert. */
    bool is_alert;
    struct slice rule; /* the `alert` object */
    uint64_t gid, sid;
    uint64_t time; /* seconds since 1970 */
};

/* False unless it is a JSON object with an event_type, and as an alert has a time and a sid. */
bool skim_event(struct slice line, struct skimmed *event);
/* A guess, from any line, that is faster still. 0 if there is none. */
uint64_t skim_flow_id(struct slice line);

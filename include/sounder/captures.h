/*
 * What a match takes from the traffic for the log: pcre's captures, entropies, and a dataset's
 * context. They are records in a run of bytes, each with its name, so a copy needs nothing else and
 * outlasts a reload. Inspection makes none. Commit verifies a matching rule again to get them.
 */
#pragma once

#include "sounder/pool.h"
#include "sounder/text.h"
#include "sounder/verify.h"

/* `run` returns whether the rule matched. What it captured lasts until the next verifier_start. */
struct slice verifier_capture(struct verifier *verifier, bool (*run)(void *context), void *context);

enum capture_kind {
    CAPTURE_FLOW,
    CAPTURE_PACKET,
    CAPTURE_ALERT,
    CAPTURE_ALERT_JSON, /* its value is an object */
    CAPTURE_ENTROPY,    /* of a flow; its value is a number in text */
};

/* For a step, while its verifier is capturing. */
void verifier_note(struct verifier *verifier, enum capture_kind kind, struct slice name,
                   struct slice value);

/* Adds a match's captures to a flow's, in place of those of the same names and of older packets. */
void captures_keep(struct bytes *kept, struct pool *pool, struct counters *counters,
                   struct slice captured, uint64_t frame_number);
/* Drops those that belong to one alert. */
void captures_end_alert(struct bytes *kept);

/* Whether captures_write_variables would write anything. */
bool captures_have_variables(struct slice kept, uint64_t frame_number);
/* `flowvars`, `pktvars` and `entropy`, for an event's `metadata`. */
void captures_write_variables(struct slice kept, uint64_t frame_number, struct text *json);
/* An alert's `context`, if it has any. */
void captures_write_context(struct slice kept, struct text *json);

/* What each sensor of a fleet wrote. */
#pragma once

#include "skim.h"
#include "sounder/hash.h"
#include "sounder/text.h"

struct sensor_tally {
    uint64_t events, alerts;
    char latest[40]; /* a timestamp, as it was written */
};

/* Start it zeroed. */
struct sensors {
    struct names names;
    ARRAY_OF(struct sensor_tally) tallies;
};

/* The number of the event's sensor. Those that find the table full share one. */
uint32_t sensors_number(struct sensors *sensors, const struct skimmed *event);
void sensors_count(struct sensors *sensors, const struct skimmed *event);
/* Whether any event named its sensor. */
bool sensors_are_known(const struct sensors *sensors);
/* Adds a member to an open object. */
void sensors_write(const struct sensors *sensors, struct text *json);
void sensors_free(struct sensors *sensors);

/* The options of datasets that rules change. A worker gathers their values, and the merge tries
 * them. */
#pragma once

#include "shared_state.h"
#include "sounder/verify.h"

/* The values that pass the rest of one section, after its transforms. */
struct offered_values {
    const struct offered_values *next; /* for the rule's next section with such options */
    struct slice *items;
    size_t count;
};

const struct offered_values *shared_sets_offer(const struct dataset_use *uses,
                                               const struct sighting *sighting,
                                               struct verifier *verifier, struct arena *arena);
/* True if in each section some value passes all options. As in Suricata, nothing is undone. */
bool shared_sets_apply(struct shared_state *state, const struct dataset_use *uses,
                       const struct offered_values *values);

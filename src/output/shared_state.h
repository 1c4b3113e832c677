/* Thresholds, host bits, tags and datasets. Only the merge uses them, in capture order. */
#pragma once

#include "sounder/outputs.h"
#include "sounder/state.h"
#include "state_table.h"

struct shared_state {
    struct state_table table;
    uint64_t tags_expiry; /* no tag lasts longer, so most packets need no look-up */
};

/* The first of the rule's tests of xbits and hostbits that fails, or NULL. */
const struct host_bit *shared_state_failed_bit(const struct shared_state *state,
                                               const struct rule *rule,
                                               const struct sighting *sighting);
void shared_state_change_bits(struct shared_state *state, const struct rule *rule,
                              const struct sighting *sighting);
/* Counts a match, and says whether suppressions and thresholds let it alert. */
enum match_fate shared_state_admit(struct shared_state *state, const struct rule *rule,
                                   const struct sighting *sighting);
/* The values that a match offers to dataset:set, as their SHA-256. */
struct offered_values {
    uint8_t (*digests)[32];
    size_t count;
};

/* Adds the first value that the set lacks. False if there is none, or no room for it. */
bool shared_state_add(struct shared_state *state, const struct dataset_addition *addition,
                      struct offered_values values, uint64_t now);
void shared_state_tag(struct shared_state *state, const struct rule *rule,
                      const struct sighting *sighting);
/* Charges the packet to its tags. `flow_id` is 0 unless one is a session's. */
bool shared_state_tagged(struct shared_state *state, const struct packet *packet,
                         const struct flow_key *key, uint64_t *flow_id);

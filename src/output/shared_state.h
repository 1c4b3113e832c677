/* Thresholds, host bits, tags and datasets. The merge uses them in capture order. */
#pragma once

#include <pthread.h>

#include "sounder/dataset.h"
#include "sounder/outputs.h"
#include "sounder/state.h"
#include "state_table.h"

struct shared_state {
    pthread_mutex_t lock; /* held for the merge of a batch, or by the control socket */
    struct state_table table;
    struct dataset_store unbound_sets; /* for rules that no daemon runs */
    uint64_t bits_changed_at;
    uint64_t tags_expiry; /* no tag lasts longer, so most packets need no look-up */
};

/* The first moment that is more than `seconds` after `time`. */
static inline uint64_t time_after(uint64_t time, uint64_t seconds)
{
    uint64_t sum = 0;
    return __builtin_add_overflow(time, seconds * NANOSECONDS + 1, &sum) ? UINT64_MAX : sum;
}

/* A host is the same host as a source and as a destination, and a pair has no direction. */
struct state_key state_key_of(enum state_kind kind, uint64_t owner, enum track track,
                              const struct flow_key *flow, unsigned side);

/* The first of the rule's tests of xbits and hostbits that fails, or NULL. */
const struct host_bit *shared_state_failed_bit(const struct shared_state *state,
                                               const struct rule *rule,
                                               const struct sighting *sighting);
void shared_state_change_bits(struct shared_state *state, const struct rule *rule,
                              const struct sighting *sighting);
struct offered_values;
/* Tests and changes a match's bits and datasets. FATE_ALERTED if it may go on to be admitted. */
struct judgement shared_state_apply(struct shared_state *state, const struct rule *rule,
                                    const struct sighting *sighting,
                                    const struct offered_values *values);
bool shared_state_suppresses(const struct suppression *suppression,
                             const struct sighting *sighting);
bool rate_filter_applies(const struct rate_filter *filter, const struct sighting *sighting);
/* Counts a match, and says whether suppressions and thresholds let it alert. */
struct judgement shared_state_admit(struct shared_state *state, const struct rule *rule,
                                    const struct sighting *sighting);
void shared_state_tag(struct shared_state *state, const struct rule *rule,
                      const struct sighting *sighting);
/* Charges the packet to its tags. `flow_id` is 0 unless one is a session's. */
bool shared_state_tagged(struct shared_state *state, const struct packet *packet,
                         const struct flow_key *key, uint64_t *flow_id);

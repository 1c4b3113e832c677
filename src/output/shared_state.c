#include "shared_state.h"

#include "format.h"
#include "shared_sets.h"

/* How long state that has no period of its own outlasts its last use. */
enum { BACKOFF_IDLE_SECONDS = 24 * 3600, TAG_IDLE_SECONDS = 600 };

struct state_key state_key_of(enum state_kind kind, uint64_t owner, enum track track,
                              const struct flow_key *flow, unsigned side)
{
    struct state_key key = {.owner = owner, .kind = (uint16_t)kind, .track = track};
    if (track == TRACK_RULE)
        return key;
    key.ip_version = flow->ip_version;
    if (track == TRACK_SOURCE || track == TRACK_DESTINATION) {
        key.track = TRACK_SOURCE;
        key.addresses[0] = flow->addresses[track == TRACK_SOURCE ? side : !side];
        return key;
    }
    unsigned lesser =
        address_less(flow->addresses[1], flow->addresses[0]) ||
        (address_equal(flow->addresses[1], flow->addresses[0]) && flow->ports[1] < flow->ports[0]);
    key.addresses[0] = flow->addresses[lesser];
    key.addresses[1] = flow->addresses[!lesser];
    if (track == TRACK_FLOW) {
        key.flow = (uint64_t)flow->protocol << 32;
        if (protocol_has_ports(flow->protocol))
            key.flow |= (uint64_t)flow->ports[lesser] << 16 | flow->ports[!lesser];
    }
    return key;
}

static bool backs_off(const struct threshold *threshold, struct state_entry *entry, uint64_t now)
{
    entry->expiry = time_after(now, BACKOFF_IDLE_SECONDS);
    uint64_t count = entry->threshold.count;
    if (count != MAX_OF(entry->threshold.next_alert, threshold->count))
        return false;
    if (__builtin_mul_overflow(count, threshold->multiplier, &entry->threshold.next_alert))
        entry->threshold.next_alert = UINT64_MAX;
    return true;
}

/* As in Suricata, a match that comes after enough alerts still has its action. */
enum admission { TOO_FEW, TOO_MANY, ADMITTED };

static enum admission threshold_admits(struct state_table *table, enum state_kind kind,
                                       const struct threshold *threshold, const struct rule *rule,
                                       const struct sighting *sighting)
{
    if (threshold->type == THRESHOLD_NONE)
        return ADMITTED;
    struct state_key key = state_key_of(kind, (uint64_t)rule->gid << 32 | rule->sid,
                                        threshold->track, sighting->key, sighting->side);
    if (threshold->track == TRACK_FLOW)
        key.flow ^= flow_id_of(sighting);
    struct state_entry unremembered = {0};
    struct state_entry *entry = state_table_claim(table, &key, sighting->time);
    if (!entry)
        entry = &unremembered;
    if (!entry->expiry)
        entry->expiry = time_after(sighting->time, threshold->seconds);
    uint64_t count = ++entry->threshold.count;
    switch (threshold->type) {
    case THRESHOLD_LIMIT:
        return count <= threshold->count ? ADMITTED : TOO_MANY;
    case THRESHOLD_EVERY:
        return count % threshold->count ? TOO_FEW : ADMITTED;
    case THRESHOLD_BOTH:
        return count == threshold->count ? ADMITTED : count < threshold->count ? TOO_FEW : TOO_MANY;
    case THRESHOLD_BACKOFF:
        return backs_off(threshold, entry, sighting->time) ? ADMITTED : TOO_MANY;
    default:
        return count > threshold->count ? ADMITTED : TOO_FEW;
    }
}

bool shared_state_suppresses(const struct suppression *suppression, const struct sighting *sighting)
{
    const struct flow_key *key = sighting->key;
    for (; suppression; suppression = suppression->next) {
        const struct address_set *set = suppression->addresses;
        if ((suppression->by_source &&
             address_set_has(set, key->addresses[sighting->side], key->ip_version)) ||
            (suppression->by_destination &&
             address_set_has(set, key->addresses[!sighting->side], key->ip_version)))
            return true;
    }
    return false;
}

bool rate_filter_applies(const struct rate_filter *filter, const struct sighting *sighting)
{
    const struct flow_key *flow = sighting->key;
    unsigned tracked = filter->rate.track == TRACK_SOURCE ? sighting->side : !sighting->side;
    return address_set_has(filter->addresses, flow->addresses[tracked], flow->ip_version);
}

/* Counts a match, and says whether the filter's action is in force for it. */
static bool rate_is_exceeded(struct state_table *table, const struct rate_filter *filter,
                             uint64_t place, const struct rule *rule,
                             const struct sighting *sighting)
{
    const struct flow_key *flow = sighting->key;
    if (!rate_filter_applies(filter, sighting))
        return false;
    struct state_key key = state_key_of(STATE_RATE, (uint64_t)rule->gid << 32 | rule->sid,
                                        filter->rate.track, flow, sighting->side);
    key.flow ^= place << 48 ^ (filter->rate.track == TRACK_FLOW ? flow_id_of(sighting) : 0);
    uint64_t now = sighting->time;
    struct state_entry *entry = state_table_claim(table, &key, now);
    if (!entry)
        return false;
    if (now >= entry->rate.period_end) {
        entry->rate.count = 0;
        entry->rate.period_end =
            filter->rate.seconds ? time_after(now, filter->rate.seconds) : UINT64_MAX;
    }
    if (++entry->rate.count > filter->rate.count && now >= entry->rate.changed_until)
        entry->rate.changed_until = filter->timeout ? time_after(now, filter->timeout) : UINT64_MAX;
    entry->expiry = MAX_OF(entry->rate.period_end, entry->rate.changed_until);
    return now < entry->rate.changed_until;
}

/* Every filter counts the match. Of those in force, the first in the file decides. */
static const struct rate_filter *rate_in_force(struct state_table *table, const struct rule *rule,
                                               const struct sighting *sighting)
{
    const struct rate_filter *in_force = NULL;
    uint64_t place = 0;
    for (const struct rate_filter *filter = rule->shared_options->rate_filters; filter;
         filter = filter->next)
        if (rate_is_exceeded(table, filter, place++, rule, sighting))
            in_force = filter;
    return in_force;
}

struct judgement shared_state_apply(struct shared_state *state, const struct rule *rule,
                                    const struct sighting *sighting,
                                    const struct offered_values *values)
{
    const struct host_bit *bit = shared_state_failed_bit(state, rule, sighting);
    if (bit)
        return (struct judgement){FATE_HOST_BIT, .bit = bit};
    if (!shared_sets_apply(state, rule->shared_options->datasets, values))
        return (struct judgement){.fate = FATE_KNOWN_VALUE};
    shared_state_change_bits(state, rule, sighting);
    return (struct judgement){.fate = FATE_ALERTED};
}

struct judgement shared_state_admit(struct shared_state *state, const struct rule *rule,
                                    const struct sighting *sighting)
{
    const struct shared_options *options = rule->shared_options;
    if (shared_state_suppresses(options->suppressions, sighting))
        return (struct judgement){FATE_SUPPRESSED, .acts = true, .action = rule->action};
    enum admission admission =
        threshold_admits(&state->table, STATE_FILTER, &options->filter, rule, sighting);
    if (admission != ADMITTED)
        return (struct judgement){FATE_FILTERED, .acts = admission != TOO_FEW,
                                  .action = rule->action};
    const struct rate_filter *rate = rate_in_force(&state->table, rule, sighting);
    admission = rate && rate->silences ? TOO_MANY
                                       : threshold_admits(&state->table, STATE_THRESHOLD,
                                                          &options->threshold, rule, sighting);
    return (struct judgement){admission == ADMITTED ? FATE_ALERTED : FATE_THRESHOLD,
                              .acts = admission != TOO_FEW,
                              .action = rate ? rate->action : rule->action};
}

static void renew_tag(struct shared_state *state, struct state_entry *entry, uint64_t now)
{
    bool has_allowance = entry->tag.packets || entry->tag.bytes;
    entry->expiry = MAX_OF(entry->tag.until, has_allowance ? time_after(now, TAG_IDLE_SECONDS) : 0);
    state->tags_expiry = MAX_OF(state->tags_expiry, entry->expiry);
}

/* As in Suricata, the packet that matched counts toward the tag. */
void shared_state_tag(struct shared_state *state, const struct rule *rule,
                      const struct sighting *sighting)
{
    uint32_t length = sighting->packet ? sighting->packet->frame_length : 0;
    for (const struct tag *tag = rule->shared_options->tags; tag; tag = tag->next) {
        struct state_key key =
            state_key_of(STATE_TAG, 0, tag->track, sighting->key, sighting->side);
        struct state_entry *entry = state_table_claim(&state->table, &key, sighting->time);
        if (!entry)
            continue;
        if (tag->metric == TAG_PACKETS)
            entry->tag.packets = MAX_OF(entry->tag.packets, tag->count - 1);
        else if (tag->metric == TAG_BYTES)
            entry->tag.bytes = MAX_OF(entry->tag.bytes, tag->count - MIN_OF(tag->count, length));
        else
            entry->tag.until = MAX_OF(entry->tag.until, time_after(sighting->time, tag->count));
        if (tag->track == TRACK_FLOW)
            entry->tag.flow_id = flow_id_of(sighting);
        renew_tag(state, entry, sighting->time);
    }
}

bool shared_state_tagged(struct shared_state *state, const struct packet *packet,
                         const struct flow_key *key, uint64_t *flow_id)
{
    static const enum track tracks[] = {TRACK_FLOW, TRACK_SOURCE, TRACK_DESTINATION};
    size_t count = COUNT_OF(tracks) - address_equal(key->addresses[0], key->addresses[1]);
    bool tagged = false;
    *flow_id = 0;
    for (size_t i = 0; i < count; i++) {
        struct state_key tag_key = state_key_of(STATE_TAG, 0, tracks[i], key, 0);
        struct state_entry *entry = state_table_find(&state->table, &tag_key, packet->time);
        if (!entry)
            continue;
        tagged |= entry->tag.packets || entry->tag.bytes >= packet->frame_length ||
                  packet->time < entry->tag.until;
        *flow_id |= entry->tag.flow_id;
        entry->tag.packets -= MIN_OF(entry->tag.packets, 1);
        entry->tag.bytes -= MIN_OF(entry->tag.bytes, packet->frame_length);
        renew_tag(state, entry, packet->time);
    }
    return tagged;
}

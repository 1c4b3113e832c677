/* xbits and hostbits, for rules and for the control socket. */
#include "sounder/host_bits.h"

#include "events.h"

static void change_bit(struct state_table *table, const struct host_bit *bit,
                       const struct state_key *key, uint64_t now)
{
    struct state_entry *entry = state_table_find(table, key, now);
    if (bit->command == BIT_UNSET || (bit->command == BIT_TOGGLE && entry)) {
        if (entry)
            entry->expiry = 0;
        return;
    }
    entry = state_table_claim(table, key, now);
    /* Suricata counts a bit's life in whole seconds. */
    if (entry)
        entry->expiry = time_after(now - now % NANOSECONDS, bit->seconds + 1ULL) - 1;
}

const struct host_bit *shared_state_failed_bit(const struct shared_state *state,
                                               const struct rule *rule,
                                               const struct sighting *sighting)
{
    for (const struct host_bit *bit = rule->shared_options->bits; bit; bit = bit->next) {
        if (bit->command < BIT_IS_SET)
            continue;
        struct state_key key =
            state_key_of(STATE_BIT, bit->name, bit->track, sighting->key, sighting->side);
        bool is_set = state_table_find(&state->table, &key, sighting->time) != NULL;
        if (is_set != (bit->command == BIT_IS_SET))
            return bit;
    }
    return NULL;
}

void shared_state_change_bits(struct shared_state *state, const struct rule *rule,
                              const struct sighting *sighting)
{
    for (const struct host_bit *bit = rule->shared_options->bits; bit; bit = bit->next) {
        if (bit->command >= BIT_IS_SET)
            continue;
        struct state_key key =
            state_key_of(STATE_BIT, bit->name, bit->track, sighting->key, sighting->side);
        state->bits_changed_at = sighting->time;
        change_bit(&state->table, bit, &key, sighting->time);
    }
}

static struct state_key key_of_host(struct host host, uint32_t name)
{
    const struct flow_key flow = {.addresses = {host.address}, .ip_version = host.ip_version};
    return state_key_of(STATE_BIT, name, TRACK_SOURCE, &flow, 0);
}

bool host_bit_set(struct outputs *outputs, struct host host, uint32_t name, uint64_t now,
                  uint64_t expiry)
{
    struct state_key key = key_of_host(host, name);
    pthread_mutex_lock(&outputs->shared.lock);
    struct state_entry *entry = state_table_claim(&outputs->shared.table, &key, now);
    if (entry)
        entry->expiry = expiry;
    pthread_mutex_unlock(&outputs->shared.lock);
    return entry != NULL;
}

void host_bit_unset(struct outputs *outputs, struct host host, uint32_t name)
{
    struct state_key key = key_of_host(host, name);
    pthread_mutex_lock(&outputs->shared.lock);
    change_bit(&outputs->shared.table, &(struct host_bit){.command = BIT_UNSET}, &key, 0);
    pthread_mutex_unlock(&outputs->shared.lock);
}

uint64_t host_bit_expiry(struct outputs *outputs, struct host host, uint32_t name, uint64_t now)
{
    struct state_key key = key_of_host(host, name);
    pthread_mutex_lock(&outputs->shared.lock);
    const struct state_entry *entry = state_table_find(&outputs->shared.table, &key, now);
    uint64_t expiry = entry ? entry->expiry : 0;
    pthread_mutex_unlock(&outputs->shared.lock);
    return expiry;
}

uint64_t host_bits_last_change(struct outputs *outputs)
{
    pthread_mutex_lock(&outputs->shared.lock);
    uint64_t time = outputs->shared.bits_changed_at;
    pthread_mutex_unlock(&outputs->shared.lock);
    return time;
}

void host_bits_copy(const struct outputs *from, struct outputs *to, uint64_t now)
{
    const struct state_table *table = &from->shared.table;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct state_entry *bit = &table->entries[i];
        struct state_entry *copy = bit->key.kind == STATE_BIT && now < bit->expiry
                                       ? state_table_claim(&to->shared.table, &bit->key, now)
                                       : NULL;
        if (copy)
            copy->expiry = bit->expiry;
    }
}

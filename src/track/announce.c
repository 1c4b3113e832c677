/*
 * Data connections that a control flow has announced. Each is stamped with its frame, and a look-up
 * takes the latest from before its own, so the answer does not depend on which worker is ahead.
 */
#include "sounder/flow_id.h"
#include "tracker.h"

enum { MOST_ANNOUNCEMENTS = 1 << 16, VALID_SECONDS = 120 };

/* A ring, in which those with the same hash are chained. They are numbered from 1. */
struct announcements {
    uint64_t count, seed;
    uint64_t newest[MOST_ANNOUNCEMENTS / 4];
    struct announcement {
        struct address addresses[2]; /* as in the control flow's key */
        uint64_t tenant;
        uint64_t frame_number, time;
        uint64_t previous;
        struct expectation expectation;
    } ring[MOST_ANNOUNCEMENTS];
};

static uint64_t *chain_of(struct announcements *all, const struct flow_key *key, uint16_t port)
{
    return &all->newest[hash_bytes(slice_of(key->addresses, sizeof key->addresses),
                                   (all->seed ^ key->tenant << 16) + port) %
                        COUNT_OF(all->newest)];
}

static bool is_current(const struct announcement *announcement, uint64_t now)
{
    return announcement->time + VALID_SECONDS * NANOSECONDS >= now;
}

void announce(struct tracker *tracker, const struct expectation *expectation)
{
    struct tracking *tracking = tracker->tracking;
    const struct flow_key *key = &tracker->flow->key;
    uint64_t now = tracker->item->packet.time;
    pthread_mutex_lock(&tracking->announcements_lock);
    if (!tracking->announcements) {
        tracking->announcements = must_allocate(1, sizeof *tracking->announcements);
        tracking->announcements->seed = hash_random_seed();
    }
    struct announcements *all = tracking->announcements;
    struct announcement *slot = &all->ring[++all->count % MOST_ANNOUNCEMENTS];
    if (all->count > MOST_ANNOUNCEMENTS && is_current(slot, now))
        counter_bump(tracker->counters, COUNTER_EXPECTATIONS_LOST);
    uint64_t *chain = chain_of(all, key, expectation->port);
    *slot = (struct announcement){{key->addresses[0], key->addresses[1]},
                                  key->tenant,
                                  tracker->frame_number,
                                  now,
                                  *chain,
                                  *expectation};
    slot->expectation.parent_id = flow_id_from(key, tracker->track->totals.start);
    *chain = all->count;
    pthread_mutex_unlock(&tracking->announcements_lock);
}

bool announced(struct tracker *tracker, struct expectation *expectation)
{
    struct tracking *tracking = tracker->tracking;
    const struct flow_key *key = &tracker->flow->key;
    uint16_t port = key->ports[!tracker->track->client_side];
    const struct announcement *latest = NULL;
    pthread_mutex_lock(&tracking->announcements_lock);
    struct announcements *all = tracking->announcements;
    for (uint64_t at = all ? *chain_of(all, key, port) : 0;
         at && all->count - at < MOST_ANNOUNCEMENTS;) {
        const struct announcement *one = &all->ring[at % MOST_ANNOUNCEMENTS];
        const struct protocol *protocol = protocol_table[one->expectation.app];
        if (one->expectation.port == port &&
            (key->protocol == IP_TCP ? protocol->over_tcp : protocol->over_udp) &&
            one->frame_number < tracker->frame_number &&
            address_equal(one->addresses[0], key->addresses[0]) &&
            address_equal(one->addresses[1], key->addresses[1]) && one->tenant == key->tenant &&
            is_current(one, tracker->item->packet.time) &&
            (!latest || one->frame_number > latest->frame_number))
            latest = one;
        at = one->previous;
    }
    if (latest)
        *expectation = latest->expectation;
    pthread_mutex_unlock(&tracking->announcements_lock);
    return latest != NULL;
}

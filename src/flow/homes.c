/* Under overflow: which sensor inspects a flow. A home is HOME_HERE, or a peer's index plus 1. */
#include "key.h"
#include "steering.h"

enum { HOME_HERE };
enum { NEGOTIATIONS = 8192, NEGOTIATION_SECONDS = 120 /* as long as an announcement holds */ };

/* Where a pair of hosts has the control flow that last negotiated a later flow. */
struct negotiation {
    uint32_t pair, until;
    uint8_t home;
};

/* One packet's turn. */
struct arrival {
    struct pass *pass;
    const struct overflow_plan *plan;
    const struct packet *packet;
    const struct route *route;
};

static bool is_alive(const struct overflow_plan *plan, unsigned home)
{
    return home == HOME_HERE || plan->peers[home - 1].alive;
}

static uint32_t hash_of_pair(struct arrival arrival)
{
    struct flow_key pair = arrival.route->key;
    pair.ports[0] = pair.ports[1] = 0;
    return flow_hash(&arrival.pass->steering->store, &pair);
}

static void note_negotiation(struct arrival arrival, unsigned home)
{
    struct shard *shard = arrival.pass->shard;
    if (!shard->negotiations)
        shard->negotiations = must_allocate(NEGOTIATIONS, sizeof *shard->negotiations);
    uint32_t pair = hash_of_pair(arrival);
    shard->negotiations[pair % NEGOTIATIONS] =
        (struct negotiation){pair, arrival.pass->now + NEGOTIATION_SECONDS, (uint8_t)home};
}

static const struct negotiation *find_negotiation(struct arrival arrival)
{
    const struct negotiation *all = arrival.pass->shard->negotiations;
    if (!all)
        return NULL;
    uint32_t pair = hash_of_pair(arrival);
    const struct negotiation *found = &all[pair % NEGOTIATIONS];
    return found->pair == pair && found->until >= arrival.pass->now ? found : NULL;
}

/* By its port, a control flow is known from its first packet. */
static bool may_announce(const struct packet *packet, bool is_new, unsigned seen)
{
    for (const struct announcer *const *each = announcer_table; *each; each++)
        if ((*each)->transport == packet->protocol &&
            (is_new
                 ? (*each)->may_control(packet)
                 : seen & SEEN_GREETING && packet->payload_length && (*each)->negotiates(packet)))
            return true;
    return false;
}

/* What a peer answers to overflow, such as ICMP errors, must not become more overflow. */
static bool involves_a_peer(const struct overflow_plan *plan, const struct flow_key *key)
{
    for (unsigned i = 0; i < plan->peer_count; i++)
        if (endpoint_is_at(plan->peers[i].endpoint, key->addresses[0], key->ip_version) ||
            endpoint_is_at(plan->peers[i].endpoint, key->addresses[1], key->ip_version))
            return true;
    return false;
}

/* A tunnel's packets stay, since what they carry has flows of its own. */
static bool may_leave(struct arrival arrival)
{
    return !arrival.route->from_sensor && !(arrival.packet->flags & PACKET_TUNNEL) &&
           !involves_a_peer(arrival.plan, &arrival.route->key);
}

static unsigned room_for(const struct peer_outlook *peer, const struct packet *packet)
{
    bool lacks_start = packet->protocol == IP_TCP && !(packet->tcp_flags & TCP_SYN);
    return lacks_start && peer->needs_start ? 0 : peer->room;
}

/* Each peer gets flows in proportion to its room. */
static unsigned draw_peer(struct arrival arrival)
{
    const struct overflow_plan *plan = arrival.plan;
    uint64_t all = 0;
    for (unsigned i = 0; i < plan->peer_count; i++)
        all += room_for(&plan->peers[i], arrival.packet);
    uint64_t lot = arrival.route->hash * all >> 32;
    for (unsigned i = 0; i < plan->peer_count; i++) {
        unsigned room = room_for(&plan->peers[i], arrival.packet);
        if (lot < room)
            return i + 1;
        lot -= room;
    }
    counter_bump(arrival.pass->counters, COUNTER_OVERFLOW_FLOWS_KEPT);
    return HOME_HERE;
}

static unsigned choose_home(struct arrival arrival)
{
    const struct negotiation *negotiation = find_negotiation(arrival);
    if (!(negotiation || arrival.plan->overloaded) || !may_leave(arrival))
        return HOME_HERE;
    if (negotiation && is_alive(arrival.plan, negotiation->home))
        return negotiation->home;
    return arrival.plan->overloaded ? draw_peer(arrival) : HOME_HERE;
}

static unsigned settle(struct arrival arrival, struct flow *flow)
{
    struct counters *counters = arrival.pass->counters;
    unsigned home = choose_home(arrival);
    flow->seen = (uint16_t)((flow->seen & ~(unsigned)SEEN_HOME) | home << SEEN_HOME_SHIFT);
    counter_add(counters, COUNTER_OVERFLOW_FLOWS_SENT, home != HOME_HERE);
    counter_add(counters, COUNTER_OVERFLOW_FLOWS_RECEIVED, arrival.route->from_sensor);
    return home;
}

static uint8_t fold_tenant(uint64_t tenant)
{
    uint32_t vni = (uint32_t)(tenant >> TENANT_VNI) & ((1U << (TENANT_DEPTH - TENANT_VNI)) - 1);
    return (uint8_t)(vni ? 1 + (vni - 1) % OVERFLOW_TENANT_MASK : 0);
}

void homes_direct(struct pass *pass, struct item *item, const struct route *route)
{
    _Static_assert(MOST_PEERS <= SEEN_HOME >> SEEN_HOME_SHIFT, "a flow can name any peer");
    struct arrival arrival = {pass, &pass->sheet->plan, &item->packet, route};
    struct flow *flow = item->flow;
    unsigned home = (unsigned)(flow->seen & SEEN_HOME) >> SEEN_HOME_SHIFT;
    /* What comes from another sensor never leaves again, so no packet can go round. */
    if (home != HOME_HERE && (!is_alive(arrival.plan, home) || route->from_sensor)) {
        if (item->marks & ITEM_QUOTES) {
            item->flow = NULL;
            return;
        }
        counter_bump(pass->counters, COUNTER_OVERFLOW_FLOWS_RECLAIMED);
        item->marks |= ITEM_NEW;
    }
    bool is_new = item->marks & ITEM_NEW;
    if (is_new)
        home = settle(arrival, flow);
    if ((is_new || flow->seen & SEEN_GREETING) && may_announce(&item->packet, is_new, flow->seen))
        note_negotiation(arrival, home);
    if (home == HOME_HERE)
        return;
    item->flow = NULL;
    item->marks |= ITEM_HANDED;
    item->peer = (uint8_t)(home - 1);
    item->tenant = fold_tenant(route->key.tenant);
}

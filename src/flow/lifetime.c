#include "lifetime.h"

enum { LONGEST_TIMEOUT = 30 * 24 * 3600 };

static bool read_stages(const struct setting *node, uint32_t stages[LIFE_STAGES],
                        uint32_t *shortest, struct error *error)
{
    static const char *const names[LIFE_STAGES] = {"new", "established", "closed"};
    for (unsigned stage = 0; stage < LIFE_STAGES; stage++) {
        uint64_t seconds = stages[stage];
        if (!setting_number(node, names[stage], 0, LONGEST_TIMEOUT, &seconds, error))
            return false;
        stages[stage] = (uint32_t)seconds;
        *shortest = MIN_OF(*shortest, stages[stage]);
    }
    return true;
}

bool timeouts_read(struct timeouts *timeouts, const struct settings *settings, struct error *error)
{
    *timeouts = (struct timeouts){
        .tcp = {60, 600, 60},
        .udp = {30, 300, 300},
        .icmp = {30, 300, 300},
        .other = {30, 300, 300},
        .shortest = LONGEST_TIMEOUT,
    };
    const struct setting *node = setting_find(settings_root(settings), "flow-timeouts");
    return read_stages(setting_find(node, "tcp"), timeouts->tcp, &timeouts->shortest, error) &&
           read_stages(setting_find(node, "udp"), timeouts->udp, &timeouts->shortest, error) &&
           read_stages(setting_find(node, "icmp"), timeouts->icmp, &timeouts->shortest, error) &&
           read_stages(setting_find(node, "default"), timeouts->other, &timeouts->shortest, error);
}

unsigned flow_life_stage(const struct flow *flow)
{
    unsigned bits = flow->seen;
    bool both_sides = (bits & SEEN_BOTH_SIDES) == SEEN_BOTH_SIDES;
    if (flow->key.protocol != IP_TCP)
        return both_sides ? LIFE_ESTABLISHED : LIFE_NEW;
    if (bits & SEEN_FIN)
        return LIFE_CLOSED;
    return (bits & SEEN_DATA) || (both_sides && (bits & SEEN_ACK)) ? LIFE_ESTABLISHED : LIFE_NEW;
}

bool flow_timed_out(const struct flow *flow, const struct timeouts *timeouts, uint32_t now)
{
    uint8_t protocol = flow->key.protocol;
    const uint32_t *stages = protocol == IP_TCP                            ? timeouts->tcp
                             : protocol == IP_UDP                          ? timeouts->udp
                             : protocol == IP_ICMP || protocol == IP_ICMP6 ? timeouts->icmp
                                                                           : timeouts->other;
    return now - flow->last_seen > stages[flow_life_stage(flow)];
}

bool flow_needs_waking(const struct flow *flow, uint32_t last_visit, uint32_t now)
{
    if (flow->key.protocol != IP_TCP || !(flow->seen & SEEN_DATA))
        return false;
    uint32_t longest_wait_ends = flow->last_seen + SILENT_HOLE_SECONDS;
    return last_visit <= flow->last_seen + ONE_SIDED_HOLE_SECONDS ||
           (last_visit <= longest_wait_ends && now > longest_wait_ends);
}

/* A forged SYN must not wipe an open stream, so there it counts only once the server accepts it. */
bool flow_is_reused(struct flow *flow, const struct packet *packet)
{
    unsigned bits = flow->seen;
    uint32_t sequence = packet_tcp_sequence(packet);
    if (packet->tcp_flags & TCP_ACK)
        return (bits & SEEN_LATE_SYN) && packet_tcp_acknowledged(packet) == flow->syn_sequence + 1;
    if (sequence == flow->syn_sequence)
        return false;
    flow->syn_sequence = sequence;
    if (bits & SEEN_FIN)
        return true;
    if (bits & SEEN_DATA)
        flow->seen |= SEEN_LATE_SYN;
    return false;
}
